#include "probe/samples/watch.h"

#include "probe/samples/cooling.h"
#include "probe/samples/layout.h"

/*
 * A half is cleared with clear_refs only if that should take no longer than WALK_NS. The work is
 * counted in entries of resident pages, and the rest of what the walk meets is worth a few each.
 */
#define WALK_NS 2500000
#define FIRST_ENTRY_NS 40.0
#define MIN_WALK_ENTRIES (16 << 10)
#define MAX_WALK_ENTRIES (96 << 10)
#define MEASURED_WALK_ENTRIES (8 << 10)
#define TABLE_WORTH 24
#define SMALL_STEP_WORTH 4 /* a mapping, or a huge page */

#define LOCK_PAUSE_US 100

/* A half is not cleared for this long after reclaim has shown that it takes such pages. */
#define RECLAIM_PAUSE_NS UINT64_C(10000000000)

/* What is kept of a table between rounds. */
typedef struct {
    uint64_t start; /* the key */
    uint32_t round; /* the round that last met the table */
    ProbePageSet resident;
    ProbePageSet left_set; /* The bits of these pages stayed set, so they can tell of no access. */
    ProbePageSet taken;    /* These bits were set when this round surveyed them. */
    ProbePlainness plainness;
} History;

typedef enum {
    WAY_NONE,   /* The bits stay as they are. */
    WAY_WHOLE,  /* The half was cleared at the start of the round, or had no bit set. */
    WAY_RANGES, /* Each slice is cleared once it has been read. */
} Way;

struct ProbeWatch {
    ProbeSampling *sampling;
    GHashTable *histories;
    uint32_t round;
    gboolean has_old_bits;  /* The process ran before the recording, and has had no round. */
    gboolean is_flushed;    /* The TLB holds no page whose bit is clear. */
    gboolean can_flush;     /* The latest attempt at a flush has succeeded. */
    gboolean has_run;       /* The latest round found a bit set. */
    uint32_t mapping_limit; /* The indexes of the mappings that were met are all below this. */
    uint32_t checked_limit; /* `mapping_limit`, when `has_misplaced_memory` was found out */
    gboolean has_misplaced_memory;
    uint64_t round_ns;                    /* when the latest round began */
    uint64_t resume_ns[PROBE_HALF_COUNT]; /* Each half is left to reclaim until this time. */
    gboolean has_swapped, has_dropped;    /* Pages have left, perhaps through reclaim. */

    /* The rest is about the round that is under way. */
    gboolean is_open;
    ProbeHandle handle;
    uint64_t next;
    uint64_t locked_bytes;
    uint32_t first_new_mapping;
    gboolean trusts_clear_bits[PROBE_HALF_COUNT];
    Way ways[PROBE_HALF_COUNT];
};

typedef struct {
    uint64_t entry_count;
    gboolean any_accessed;
} Survey;

ProbeWatch *probe_watch_new(ProbeSampling *sampling, const ProbeProcess *process)
{
    ProbeWatch *watch = g_new0(ProbeWatch, 1);
    watch->sampling = sampling;
    watch->histories = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    /* Fork clears the bits in the child's tables, and exec starts with none. */
    watch->has_old_bits = !process->start_wall_ns;
    watch->is_flushed = watch->has_run = TRUE;
    return watch;
}

static void close_handle(ProbeWatch *watch)
{
    ProbeSampling *sampling = watch->sampling;
    if (watch->handle.refusal && !sampling->refusal) {
        sampling->refusal = watch->handle.refusal;
        sampling->refused_pid = watch->handle.pid;
    }
    probe_handle_close(&watch->handle);
    watch->is_open = FALSE;
}

/* A child of vfork() is left out, since to clear its bits would hide its parent's accesses. */
static gboolean open_handle(ProbeWatch *watch, const ProbeProcess *process)
{
    const ProbeTables *tables = &watch->sampling->tables;
    const ProbeMemoryState *memory = &tables->slice->memory;
    watch->is_open = probe_handle_open(&watch->handle, tables, process->pid) &&
                     (!memory->owner_pid || (pid_t)memory->owner_pid == process->pid);
    if (!watch->is_open)
        close_handle(watch);
    return watch->is_open;
}

void probe_watch_free(ProbeWatch *watch)
{
    if (watch->is_open)
        close_handle(watch);
    g_hash_table_unref(watch->histories);
    g_free(watch);
}

static void flush(ProbeWatch *watch, const ProbeProcess *process)
{
    uint64_t vdso = probe_layout_find_vdso(process->mappings);
    watch->can_flush = vdso && probe_flusher_flush(watch->sampling->flusher, &watch->handle, vdso);
    watch->is_flushed |= watch->can_flush;
}

/* The anonymous half is never paused without the other. */
static gboolean is_paused(const ProbeWatch *watch, ProbeHalf half)
{
    return watch->round_ns < watch->resume_ns[half];
}

static void pause_half(ProbeWatch *watch, ProbeHalf half)
{
    watch->resume_ns[half] = pg_clock_now_ns() + RECLAIM_PAUSE_NS;
    watch->trusts_clear_bits[half] = FALSE;
    watch->ways[half] = watch->ways[half] == WAY_RANGES ? WAY_NONE : watch->ways[half];
}

/*
 * This flush is a precaution, since others clear bits too, and it tells whether clear_refs can be
 * used. If it fails, the bits are in doubt only while reclaim is at work.
 */
void probe_watch_refresh(ProbeWatch *watch, const ProbeProcess *process)
{
    gboolean is_reclaiming = watch->sampling->is_reclaiming;
    if (watch->is_flushed && (watch->has_run || is_reclaiming) && open_handle(watch, process)) {
        flush(watch, process);
        watch->is_flushed = watch->can_flush || (!is_reclaiming && !watch->handle.refusal);
        close_handle(watch);
    }
}

static History *history_of(ProbeWatch *watch, uint64_t start)
{
    History *history = g_hash_table_lookup(watch->histories, &start);
    if (!history) {
        history = g_new0(History, 1);
        history->start = start;
        g_hash_table_add(watch->histories, history);
    }
    return history;
}

/*
 * Stops the clearing if reclaim has taken pages. Most machines drop a page of a file now and then,
 * so the anonymous half goes on unless a page has gone to swap.
 */
static void yield_to_reclaim(ProbeWatch *watch)
{
    if (!watch->sampling->is_reclaiming)
        return;
    if (watch->has_swapped || watch->has_dropped)
        pause_half(watch, PROBE_HALF_FILES);
    if (watch->has_swapped) {
        pause_half(watch, PROBE_HALF_ANONYMOUS);
        watch->is_flushed = FALSE;
    }
    watch->has_swapped = watch->has_dropped = FALSE;
}

static void check_for_reclaim(ProbeWatch *watch, const History *history,
                              const ProbeTablePages *pages, const ProbeTableLayout *layout)
{
    for (guint i = 0; i < PROBE_TABLE_BLOCKS; i++) {
        uint64_t was_resident = history->resident.blocks[i];
        watch->has_swapped |= (was_resident & pages->swapped.blocks[i]) != 0;
        watch->has_dropped |=
            (was_resident & pages->empty.blocks[i] & layout->old_files.blocks[i]) != 0;
    }
    yield_to_reclaim(watch);
}

static void survey_table(ProbeWatch *watch, const ProbeProcess *process, const ProbeTable *table,
                         ProbeHalf half, Survey *survey)
{
    ProbeTablePages pages = probe_table_pages(table);
    ProbeTableLayout layout =
        probe_layout_of_table(process->mappings, table->start, watch->first_new_mapping);
    History *history = history_of(watch, table->start);
    check_for_reclaim(watch, history, &pages, &layout);
    survey->entry_count += table->kind == PROBE_TABLE_OF_PAGES ? TABLE_WORTH : SMALL_STEP_WORTH;
    for (guint i = 0; i < PROBE_TABLE_BLOCKS; i++) {
        uint64_t in_half = layout.halves[half].blocks[i];
        history->taken.blocks[i] |= pages.accessed.blocks[i] & in_half;
        survey->any_accessed |= (pages.accessed.blocks[i] & in_half) != 0;
        if (table->kind == PROBE_TABLE_OF_PAGES)
            survey->entry_count += __builtin_popcountll(~pages.empty.blocks[i] & in_half);
    }
}

/*
 * Takes down the bits of a half, and counts what clear_refs would walk, until that passes `limit`.
 */
static Survey survey_half(ProbeWatch *watch, const ProbeProcess *process, ProbeHalf half,
                          uint64_t limit)
{
    const ProbeTables *tables = &watch->sampling->tables;
    const ProbeSlice *slice = tables->slice;
    Survey survey = {(uint64_t)slice->memory.area_count * SMALL_STEP_WORTH, FALSE};
    for (uint64_t start = 0, end = 0;
         survey.entry_count <= limit &&
         probe_layout_next_stretch(process->mappings, half, &start, &end) &&
         probe_tables_read(tables, watch->handle.pagemap, start, end);
         start = slice->next) {
        survey.entry_count += slice->directory_count * SMALL_STEP_WORTH;
        for (guint i = 0; i < slice->table_count; i++)
            survey_table(watch, process, &slice->tables[i], half, &survey);
    }
    return survey;
}

/* Returns the way in which the half, or both for PROBE_HALF_COUNT, has been cleared. */
static Way clear_whole(ProbeWatch *watch, ProbeHalf half, Survey survey)
{
    if (!survey.any_accessed)
        return WAY_WHOLE;
    uint64_t spent_ns = probe_handle_clear_half(&watch->handle, half);
    if (!spent_ns)
        return WAY_NONE;
    watch->is_flushed = FALSE;
    /* The estimate rises faster than it falls. */
    double *entry_ns = &watch->sampling->entry_ns;
    double latest_ns = (double)spent_ns / (double)survey.entry_count;
    if (survey.entry_count >= MEASURED_WALK_ENTRIES)
        *entry_ns += (latest_ns - *entry_ns) * (latest_ns > *entry_ns ? 0.5 : 0.125);
    return WAY_WHOLE;
}

static gboolean has_misplaced_memory(ProbeWatch *watch)
{
    if (!watch->mapping_limit || watch->checked_limit != watch->mapping_limit)
        watch->has_misplaced_memory = probe_layout_has_misplaced_memory(watch->handle.pid);
    watch->checked_limit = watch->mapping_limit;
    return watch->has_misplaced_memory;
}

/* Chooses the way for each half, and clears those that are small enough to be cleared whole. */
static void clear_small_halves(ProbeWatch *watch, const ProbeProcess *process)
{
    ProbeSampling *sampling = watch->sampling;
    sampling->entry_ns = sampling->entry_ns > 0 ? sampling->entry_ns : FIRST_ENTRY_NS;
    uint64_t limit =
        (uint64_t)CLAMP(WALK_NS / sampling->entry_ns, MIN_WALK_ENTRIES, MAX_WALK_ENTRIES);
    Survey surveys[PROBE_HALF_COUNT], both = {0};
    for (ProbeHalf half = 0; half < PROBE_HALF_COUNT; half++) {
        surveys[half] = survey_half(watch, process, half, limit);
        both.entry_count += surveys[half].entry_count;
        both.any_accessed |= surveys[half].any_accessed;
    }
    /* MADV_COLD flushes what it clears, so it serves where the probe cannot flush by itself. */
    gboolean may_clear_whole = watch->can_flush || !both.any_accessed;
    if (may_clear_whole && both.entry_count <= limit && !is_paused(watch, PROBE_HALF_FILES)) {
        watch->ways[PROBE_HALF_ANONYMOUS] = watch->ways[PROBE_HALF_FILES] =
            clear_whole(watch, PROBE_HALF_COUNT, both);
        return;
    }
    for (ProbeHalf half = 0; half < PROBE_HALF_COUNT; half++) {
        if (is_paused(watch, half))
            continue;
        watch->ways[half] = WAY_RANGES;
        if (may_clear_whole && surveys[half].entry_count <= limit && !has_misplaced_memory(watch)) {
            watch->ways[half] = clear_whole(watch, half, surveys[half]);
            g_usleep(LOCK_PAUSE_US);
        }
    }
}

static gboolean begin_round(ProbeWatch *watch, const ProbeProcess *process)
{
    if (!open_handle(watch, process))
        return FALSE;
    /* Reclaim that began in the middle of the round before shows in the counters only now. */
    yield_to_reclaim(watch);
    watch->has_swapped = watch->has_dropped = FALSE;
    watch->round++;
    watch->next = 0;
    watch->locked_bytes = watch->sampling->tables.slice->memory.locked_pages << PROBE_PAGE_SHIFT;
    watch->has_run = FALSE;
    watch->first_new_mapping = watch->mapping_limit;
    /* Accesses through other page tables set no bit in these. */
    gboolean has_mirrors = watch->sampling->tables.slice->memory.has_mirrors != 0;
    watch->is_flushed &= !has_mirrors;
    /* The bits tell of the time since the round before, so it is that round's pause that counts. */
    for (ProbeHalf half = 0; half < PROBE_HALF_COUNT; half++) {
        watch->ways[half] = WAY_NONE;
        watch->trusts_clear_bits[half] = watch->is_flushed && !is_paused(watch, half);
    }
    watch->round_ns = pg_clock_now_ns();
    if (!has_mirrors && !watch->sampling->is_last_round &&
        !is_paused(watch, PROBE_HALF_ANONYMOUS)) {
        clear_small_halves(watch, process);
        if (!is_paused(watch, PROBE_HALF_ANONYMOUS) && !watch->is_flushed)
            flush(watch, process);
    }
    return TRUE;
}

static gboolean was_not_met(void *history, void *value G_GNUC_UNUSED, void *watch)
{
    return ((const History *)history)->round != ((const ProbeWatch *)watch)->round;
}

static void end_round(ProbeWatch *watch)
{
    g_hash_table_foreach_remove(watch->histories, was_not_met, watch);
    watch->has_old_bits = FALSE;
    close_handle(watch);
}

/* Adds a table's pages to the note, and to `cooling` those that are to be cleared by range. */
static void sample_table(ProbeWatch *watch, const ProbeProcess *process, const ProbeTable *table,
                         ProbeCooling *cooling)
{
    ProbeTablePages pages = probe_table_pages(table);
    ProbeTableLayout layout =
        probe_layout_of_table(process->mappings, table->start, watch->first_new_mapping);
    History *history = history_of(watch, table->start);
    check_for_reclaim(watch, history, &pages, &layout);
    watch->mapping_limit = MAX(watch->mapping_limit, layout.mapping_limit);

    ProbePageSet in_ranges = {0};
    for (guint i = 0; i < PROBE_TABLE_BLOCKS; i++) {
        uint64_t resident = pages.resident.blocks[i];
        uint64_t set = pages.accessed.blocks[i] | (history->taken.blocks[i] & resident);
        uint64_t known = watch->has_old_bits ? 0 : resident & ~history->left_set.blocks[i];
        uint64_t files = layout.halves[PROBE_HALF_FILES].blocks[i];
        uint64_t trusted = (watch->trusts_clear_bits[PROBE_HALF_FILES] ? files : 0) |
                           (watch->trusts_clear_bits[PROBE_HALF_ANONYMOUS] ? ~files : 0);
        uint64_t idle = known & ~set & trusted, accessed = known & set;
        watch->has_run |= set != 0;
        uint64_t first_page = (uint64_t)i * PG_SAMPLE_BLOCK_PAGES;
        if (~pages.empty.blocks[i] || history->resident.blocks[i])
            probe_sample_note_add(&watch->sampling->note,
                                  table->start + (first_page << PROBE_PAGE_SHIFT), idle, accessed,
                                  resident & ~(idle | accessed));

        uint64_t cleared = 0;
        for (ProbeHalf half = 0; half < PROBE_HALF_COUNT; half++) {
            if (watch->ways[half] == WAY_WHOLE && table->kind != PROBE_TABLE_FROM_POOL)
                cleared |= layout.halves[half].blocks[i];
            else if (watch->ways[half] == WAY_RANGES)
                in_ranges.blocks[i] |= layout.halves[half].blocks[i] & ~layout.special.blocks[i];
        }
        history->left_set.blocks[i] = pages.accessed.blocks[i] & ~cleared;
    }
    history->round = watch->round;
    history->resident = pages.resident;
    history->taken = (ProbePageSet){0};
    gboolean has_files =
        probe_page_set_next(&layout.halves[PROBE_HALF_FILES], 0) < PROBE_TABLE_PAGES;
    probe_cooling_add(cooling, table, &pages, &in_ranges, &history->left_set,
                      has_files ? NULL : &history->plainness);
}

gboolean probe_watch_step(ProbeWatch *watch, const ProbeProcess *process)
{
    if (!watch->is_open)
        return begin_round(watch, process);
    const ProbeTables *tables = &watch->sampling->tables;
    uint64_t end = 0;
    if (!probe_layout_next_stretch(process->mappings, PROBE_HALF_COUNT, &watch->next, &end) ||
        !probe_tables_read(tables, watch->handle.pagemap, watch->next, end)) {
        end_round(watch);
        return FALSE;
    }
    watch->next = tables->slice->next;
    watch->sampling->note.locked_bytes = watch->locked_bytes;
    ProbeCooling cooling = {.handle = &watch->handle};
    for (guint i = 0; i < tables->slice->table_count; i++)
        sample_table(watch, process, &tables->slice->tables[i], &cooling);
    probe_cooling_finish(&cooling);
    watch->sampling->note.are_files_paused = watch->trusts_clear_bits[PROBE_HALF_ANONYMOUS] &&
                                             !watch->trusts_clear_bits[PROBE_HALF_FILES];
    return TRUE;
}
