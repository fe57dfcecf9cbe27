#include "lib/analysis/memory/distances.h"

#include "lib/base/compare.h"
#include "lib/model/visit.h"

/* Neighbouring ages are joined while together they have less than this part of all pages. */
#define AGE_FRACTION 512

/* Sets `way` to each PgSwapping under which a page can be evicted. Only a file's page has both. */
#define FOR_EACH_WAY(frame) for (int way = 0; way <= (frame)->is_file; way++)

typedef struct {
    uint32_t round; /* The page was last accessed in this round. It is 0 if it does not count. */
    /* These are the buckets of its longest distances so far, the longest first. */
    uint16_t longest[PG_SWAPPING_COUNT][PG_FREE_RETURNS];
    bool is_file;
    bool is_fresh;    /* It also came in that round. */
    bool is_arriving; /* It has come in the present step. */
} Frame;

/* The pages that were last accessed in one round, or in a few neighbouring ones. */
typedef struct {
    uint32_t first_round;
    uint64_t counts[PG_SWAPPING_COUNT];
    /* At most this many pages have been as young at one time. */
    uint64_t depths[PG_SWAPPING_COUNT];
} Age;

/* An access in the present round to a page of an earlier one. */
typedef struct {
    uint64_t frame;
    uint32_t round;
    gboolean is_file;
} Return;

/* Pages of one block that the present round could not sample. */
typedef struct {
    const PgProcess *process;
    uint64_t first;
    uint64_t bits;
    gboolean are_files_paused;
} Unknown;

struct PgDistances {
    PgResidency *residency;
    PgCurve curve;
    PgTable *frames;
    uint64_t table_bytes;
    GArray *ages;                /* Age, the oldest first. The last is that of the present round. */
    guint latest_age;            /* This one was found last. */
    GArray *arrivals;            /* uint64_t */
    GArray *returns;             /* Return */
    GArray *unknowns;            /* Unknown */
    GHashTable *clear_processes; /* These have an idle page in the present round. */
    GHashTable *lockers;         /* These have locked memory in the present round. */
    uint32_t round;
    uint64_t counts[PG_SWAPPING_COUNT];

    /* These count the pages of the present round. */
    uint64_t fresh[PG_SWAPPING_COUNT];
    uint64_t fresh_peaks[PG_SWAPPING_COUNT];
    uint64_t returned[PG_SWAPPING_COUNT];
    uint64_t anonymous_peak;
    uint64_t known_count;
    /* No sample tells which pages these are, so they add to every distance. */
    uint64_t locked_count;
    uint64_t round_returns[PG_SWAPPING_COUNT][PG_DISTANCE_BUCKETS];
    uint64_t last_returned[PG_SWAPPING_COUNT]; /* This is `returned` of the round before. */
};

static Age *age_of(PgDistances *distances, uint32_t round)
{
    Age *ages = (Age *)distances->ages->data;
    guint count = distances->ages->len;
    guint at = distances->latest_age;
    if (at >= count || ages[at].first_round > round ||
        (at + 1 < count && ages[at + 1].first_round <= round))
        at = distances->latest_age = PG_FIRST_WHERE(i, count, ages[i].first_round > round) - 1;
    return &ages[at];
}

static void on_count(void *data, uint64_t index, int change)
{
    PgDistances *distances = data;
    Frame *frame = pg_table_get(distances->frames, index);
    if (change > 0) {
        /* The model gives the frame its file only afterwards. */
        *frame = (Frame){.is_arriving = TRUE};
        g_array_append_val(distances->arrivals, index);
        return;
    }
    frame->is_arriving = FALSE;
    if (!frame->round)
        return;
    Age *age = age_of(distances, frame->round);
    FOR_EACH_WAY (frame) {
        age->counts[way]--;
        distances->counts[way]--;
        distances->fresh[way] -= frame->is_fresh && frame->round == distances->round;
    }
    frame->round = 0;
}

/* A file of tmpfs can leave memory only through swap. */
static gboolean can_be_read_back(const PgModel *model, uint64_t index)
{
    const PgCell *cell = pg_model_frame(model, index);
    const PgFile *file = cell && cell->file ? pg_model_file(model, cell->file) : NULL;
    return file && cell->billing != PG_BILLED_AS_SHARED_MEMORY &&
           !g_str_has_prefix(file->path, "/dev/") && !g_str_has_prefix(file->path, "/memfd:") &&
           !g_str_has_prefix(file->path, "/run/");
}

static void admit_arrivals(PgDistances *distances)
{
    const PgModel *model = distances->residency->pass->model;
    Age *age = &g_array_index(distances->ages, Age, distances->ages->len - 1);
    for (guint i = 0; i < distances->arrivals->len; i++) {
        uint64_t index = g_array_index(distances->arrivals, uint64_t, i);
        Frame *frame = pg_table_get(distances->frames, index);
        if (!frame->is_arriving)
            continue;
        *frame = (Frame){
            .round = distances->round, .is_file = can_be_read_back(model, index), .is_fresh = TRUE};
        FOR_EACH_WAY (frame) {
            age->counts[way]++;
            distances->counts[way]++;
            distances->fresh[way]++;
            distances->fresh_peaks[way] = MAX(distances->fresh_peaks[way], distances->fresh[way]);
        }
    }
    g_array_set_size(distances->arrivals, 0);
}

static void note_anonymous(PgDistances *distances, gboolean is_in_span)
{
    PgCurve *curve = &distances->curve;
    uint64_t count = distances->counts[PG_WITH_SWAP] - distances->counts[PG_WITHOUT_SWAP];
    distances->anonymous_peak = MAX(distances->anonymous_peak, count);
    if (is_in_span)
        curve->anonymous_peak_bytes = MAX(curve->anonymous_peak_bytes, count * curve->page_bytes);
}

static void access_frame(PgDistances *distances, uint64_t index)
{
    Frame *frame = index ? pg_table_find(distances->frames, index) : NULL;
    if (!frame || !frame->round || frame->round == distances->round)
        return;
    Age *age = age_of(distances, frame->round);
    FOR_EACH_WAY (frame) {
        age->counts[way]--;
        g_array_index(distances->ages, Age, distances->ages->len - 1).counts[way]++;
        distances->returned[way]++;
    }
    g_array_append_val(distances->returns, ((Return){index, frame->round, frame->is_file}));
    frame->round = distances->round;
    frame->is_fresh = FALSE;
}

static void access_pages(PgDistances *distances, const PgProcess *process, uint64_t first,
                         uint64_t bits)
{
    for (; bits; bits &= bits - 1) {
        const PgPage *page = pg_process_page(process, first + __builtin_ctzll(bits));
        if (page && page->state == PG_PAGE_RESIDENT)
            access_frame(distances, page->location);
    }
}

static void read_sample(PgDistances *distances, const PgStep *step)
{
    const Pagein__Sample *sample = step->item->note->sample;
    uint64_t locked_count = sample->locked_bytes >> step->model->page_shift;
    if (locked_count && g_hash_table_add(distances->lockers, (void *)step->process))
        distances->locked_count +=
            MIN(locked_count, step->process->pages_by_state[PG_PAGE_RESIDENT]);
    for (PgSampleWalk walk = {.note = sample}; pg_sample_next(&walk);) {
        uint64_t low = walk.block.low_bits;
        uint64_t high = walk.block.high_bits;
        distances->known_count += __builtin_popcountll(low ^ high);
        if (low & ~high)
            g_hash_table_add(distances->clear_processes, (void *)step->process);
        if (low & high)
            g_array_append_val(
                distances->unknowns,
                ((Unknown){step->process, walk.first, low & high, sample->are_files_paused}));
        access_pages(distances, step->process, walk.first, high & ~low);
    }
}

/*
 * Returns those of some unknown pages that are taken to be accessed. While files are paused, those
 * of their pages that were in use when the pause began are taken to stay so, and the others to
 * rest.
 */
static uint64_t guess_accessed(const PgDistances *distances, const Unknown *unknown)
{
    unsigned page_shift = distances->residency->pass->model->page_shift;
    uint64_t accessed = unknown->bits;
    for (uint64_t rest = unknown->are_files_paused ? accessed : 0; rest; rest &= rest - 1) {
        uint64_t index = unknown->first + __builtin_ctzll(rest);
        const PgMapping *mapping = pg_process_mapping(unknown->process, index << page_shift);
        const PgPage *page = pg_process_page(unknown->process, index);
        if (!mapping || pg_mapping_is_private_anonymous(mapping) || !page)
            continue;
        const Frame *frame = pg_table_peek(distances->frames, page->location);
        if (!frame || frame->is_fresh || frame->round + 1 < distances->round)
            accessed &= ~(rest & -rest);
    }
    return accessed;
}

/*
 * If a process has idle pages, its unknown ones are of a kind that cannot be sampled, and count as
 * accessed. If it has none, the round has failed for all of it, as its first round does. To count
 * all its pages as accessed would then make the floor its whole size.
 */
static void settle_unknowns(PgDistances *distances, gboolean is_in_span)
{
    uint64_t counts[2] = {0};
    for (guint i = 0; i < distances->unknowns->len; i++) {
        const Unknown *unknown = &g_array_index(distances->unknowns, Unknown, i);
        uint64_t accessed = 0;
        if (g_hash_table_contains(distances->clear_processes, unknown->process))
            accessed = unknown->process->ended ? unknown->bits : guess_accessed(distances, unknown);
        counts[TRUE] += __builtin_popcountll(accessed);
        counts[FALSE] += __builtin_popcountll(unknown->bits & ~accessed);
        if (!unknown->process->ended)
            access_pages(distances, unknown->process, unknown->first, accessed);
    }
    if (is_in_span) {
        PgCurve *curve = &distances->curve;
        curve->round_count += distances->known_count + counts[TRUE] > counts[FALSE];
        curve->sampled_count += distances->known_count;
        curve->unsampled_count += counts[TRUE];
        curve->missed_count += distances->round > 1 ? counts[FALSE] : 0;
    }
    distances->known_count = 0;
    g_array_set_size(distances->unknowns, 0);
    g_hash_table_remove_all(distances->clear_processes);
}

static void count_return(PgDistances *distances, const Return *access, PgSwapping way,
                         uint64_t distance)
{
    Frame *frame = pg_table_get(distances->frames, access->frame);
    unsigned bucket = pg_curve_bucket(distance);
    distances->curve.returns[way][bucket]++;
    distances->round_returns[way][bucket]++;
    for (int i = 0; i < PG_FREE_RETURNS; i++) {
        unsigned shorter = MIN(bucket, frame->longest[way][i]);
        frame->longest[way][i] = MAX(bucket, frame->longest[way][i]);
        bucket = shorter;
    }
    distances->curve.repeats[way][bucket]++;
}

/*
 * No sample sees memory that comes and goes within a round. To be safe, each such page is taken to
 * be used again while all the others are there.
 */
static void count_passing_pages(PgDistances *distances, const uint64_t *returned)
{
    for (PgSwapping way = 0; way < PG_SWAPPING_COUNT; way++) {
        uint64_t count = distances->fresh_peaks[way] - distances->fresh[way];
        unsigned bucket = pg_curve_bucket(count + returned[way] +
                                          (way == PG_WITH_SWAP ? 0 : distances->anonymous_peak));
        distances->curve.returns[way][bucket] += count;
        distances->curve.repeats[way][bucket] += count;
    }
}

static void join_ages(PgDistances *distances)
{
    Age *ages = (Age *)distances->ages->data;
    guint count = 1;
    for (guint i = 1; i < distances->ages->len; i++) {
        Age *last = &ages[count - 1];
        if (last->counts[PG_WITH_SWAP] && ages[i].counts[PG_WITH_SWAP] &&
            last->counts[PG_WITH_SWAP] + ages[i].counts[PG_WITH_SWAP] >
                distances->counts[PG_WITH_SWAP] / AGE_FRACTION) {
            ages[count++] = ages[i];
        } else if (!last->counts[PG_WITH_SWAP]) {
            *last = ages[i];
        } else {
            for (PgSwapping way = 0; way < PG_SWAPPING_COUNT; way++)
                last->counts[way] += ages[i].counts[way];
        }
    }
    g_array_set_size(distances->ages, count);
}

static void end_round(PgDistances *distances, gboolean is_in_span)
{
    settle_unknowns(distances, is_in_span);
    uint64_t used[PG_SWAPPING_COUNT];
    for (PgSwapping way = 0; way < PG_SWAPPING_COUNT; way++) {
        uint64_t depth = used[way] =
            distances->fresh_peaks[way] + distances->returned[way] +
            (way == PG_WITH_SWAP ? distances->locked_count : distances->anonymous_peak);
        for (guint i = distances->ages->len; i-- > 0;) {
            Age *age = &g_array_index(distances->ages, Age, i);
            depth += i + 1 < distances->ages->len ? age->counts[way] : 0;
            age->depths[way] = MAX(age->depths[way], depth);
        }
    }
    for (guint i = 0; is_in_span && i < distances->returns->len; i++) {
        const Return *access = &g_array_index(distances->returns, Return, i);
        /*
         * A page that is used round after round has only what one round uses between its accesses.
         */
        FOR_EACH_WAY (access)
            count_return(distances, access, way,
                         access->round + 1 == distances->round
                             ? used[way]
                             : age_of(distances, access->round)->depths[way]);
    }
    if (is_in_span)
        count_passing_pages(distances, distances->returned);

    uint64_t interval_ns = distances->residency->pass->model->header->sample_interval_ns;
    for (PgSwapping way = 0; is_in_span && distances->returns->len && way < PG_SWAPPING_COUNT;
         way++) {
        distances->curve
            .needs[way][pg_curve_find_need(distances->round_returns[way], interval_ns)]++;
        memset(distances->round_returns[way], 0, sizeof distances->round_returns[way]);
    }

    if (is_in_span)
        distances->curve.locked_bytes = MAX(distances->curve.locked_bytes,
                                            distances->locked_count * distances->curve.page_bytes);
    distances->locked_count = 0;
    g_hash_table_remove_all(distances->lockers);
    g_array_set_size(distances->returns, 0);
    join_ages(distances);
    g_array_append_val(distances->ages, ((Age){.first_round = ++distances->round}));
    for (PgSwapping way = 0; way < PG_SWAPPING_COUNT; way++) {
        distances->last_returned[way] = distances->returned[way];
        distances->fresh[way] = distances->fresh_peaks[way] = distances->returned[way] = 0;
    }
    distances->anonymous_peak =
        distances->counts[PG_WITH_SWAP] - distances->counts[PG_WITHOUT_SWAP];
}

void pg_distances_observe(PgDistances *distances, const PgStep *step)
{
    const PgItem *item = step->item;
    gboolean is_in_span = !(step->left_out & PG_OTHER_TIME);
    if (distances->arrivals->len)
        admit_arrivals(distances);
    note_anonymous(distances, is_in_span);
    if (pg_item_note(item, PG_NOTE(SAMPLE)) && !step->process)
        end_round(distances, is_in_span);
    else if (step->left_out & PG_OTHER_PROCESS)
        return;
    else if (pg_item_note(item, PG_NOTE(SAMPLE)))
        read_sample(distances, step);
    else if (pg_kind_is_fault(item->kind))
        access_frame(distances, item->event.frame & PG_MAX_LOCATION);
    if (step->weight && (item->kind == PG_KIND(MAJOR) || item->kind == PG_KIND(MINOR)) &&
        item->event.cause == PG_CAUSE(SWAP))
        distances->curve.swapped_in_bytes += distances->curve.page_bytes;
}

void pg_distances_finish(PgDistances *distances)
{
    if (!distances->residency->pass->has_ended)
        count_passing_pages(distances, distances->last_returned);
}

const PgCurve *pg_distances_curve(PgDistances *distances)
{
    uint64_t begin_ns;
    uint64_t end_ns;
    pg_pass_span(distances->residency->pass, &begin_ns, &end_ns);
    distances->curve.duration_ns = end_ns - begin_ns;
    distances->curve.peak_bytes = distances->residency->peak.resident_bytes;
    return &distances->curve;
}

PgDistances *pg_distances_new(PgResidency *residency)
{
    PgDistances *distances = g_new0(PgDistances, 1);
    distances->residency = residency;
    distances->curve.page_bytes = residency->pass->model->header->page_size;
    distances->frames = pg_table_new(sizeof(Frame), &distances->table_bytes);
    distances->ages = g_array_new(FALSE, FALSE, sizeof(Age));
    distances->arrivals = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    distances->returns = g_array_new(FALSE, FALSE, sizeof(Return));
    g_array_append_val(distances->ages, ((Age){.first_round = ++distances->round}));
    distances->unknowns = g_array_new(FALSE, FALSE, sizeof(Unknown));
    distances->clear_processes = g_hash_table_new(NULL, NULL);
    distances->lockers = g_hash_table_new(NULL, NULL);
    residency->on_count = on_count;
    residency->on_count_data = distances;
    return distances;
}

void pg_distances_free(PgDistances *distances)
{
    pg_table_free(distances->frames);
    g_array_unref(distances->ages);
    g_array_unref(distances->arrivals);
    g_array_unref(distances->returns);
    g_array_unref(distances->unknowns);
    g_hash_table_unref(distances->clear_processes);
    g_hash_table_unref(distances->lockers);
    g_free(distances);
}
