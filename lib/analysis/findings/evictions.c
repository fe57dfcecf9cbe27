#include "lib/analysis/findings/evictions.h"

#include "lib/recording/bytes.h"

/* A page that comes back within this time is a victim's, and not new demand. */
#define RETURN_NS (60 * PG_SECOND_NS)
/* No working set is this share of the machine's memory, so reading such a file is always demand. */
#define OVERSIZE_SHARE 0.75
/* A cause may show only after its first evictions, so blame reaches this far back. */
#define HINDSIGHT_NS (2 * PG_SECOND_NS)
#define MAX_HINDSIGHT_WAVES 256
#define WAVES_PER_MEMORY 64
#define MIN_WAVE_PAGES 256

/* The evictions of one moment, which share their blame. Waves are numbered from FIRST_WAVE. */
typedef struct {
    uint64_t time_ns;
    PgCharge *charges[PG_MAX_BLAMED]; /* The second may be NULL. */
    double first_share;
} Wave;

enum {
    NO_WAVE,   /* The page has not been seen to leave. */
    ON_DEMAND, /* Someone asked for the page to go, as by madvise() or by deleting its file. */
    FIRST_WAVE,
};

typedef struct {
    uint32_t wave;
    uint32_t filler; /* This is the number of the party that last brought the page in, or 0. */
} FilePage;

/*
 * A storm's counted events name no pages. So a page that comes back is taken to have left in the
 * latest wave of whichever charge has evicted most of those that are still away.
 */
typedef struct {
    uint32_t wave;
    uint64_t lead_pages; /* That charge has this many more than all others together. */
} Majority;

typedef struct {
    const PgFile *file;
    PgTable *pages; /* FilePage */
    uint64_t footprint_pages;
    uint64_t end_page; /* A page from here on is one that a writer adds to the file. */
    /* Neighbours have read this much of the file, with no long pause, until `neighbour_ns`. */
    uint64_t neighbour_bytes;
    uint64_t neighbour_ns;
    /* These figures of the whole file serve where counted events name no pages. */
    Majority away;
    uint32_t latest_filler;
    uint64_t added_pages, evicted_pages;
    gboolean has_counted_evictions;
} FileHistory;

struct PgEvictions {
    PgInquiry *inquiry;
    uint64_t used_bytes;
    GHashTable *files; /* FileHistory, by the file's id */
    FileHistory *recent_file;
    PgTable *slots; /* This has the wave of each swap slot. */
    GArray *waves;
    GPtrArray *charges;
    uint32_t machine_wave;
    uint64_t machine_wave_pages;
    PgCharge *blameless;        /* This is the open charge for which nobody is to blame. */
    GHashTable *cgroup_charges; /* This has the open charge of each interned cgroup. */
    const char *unknown_cgroup;
    uint64_t latest_ns[2];
    uint64_t swapped_ns;
    uint32_t swap_wave;         /* This is the wave of the latest swap-out. */
    uint32_t counted_swap_wave; /* This is the wave of the latest that was only counted. */
    PgAccount of_the_past;
};

static void history_free(void *history)
{
    pg_table_free(((FileHistory *)history)->pages);
    g_free(history);
}

void pg_charge_free(void *data)
{
    PgCharge *charge = data;
    pg_account_clear(&charge->refaults);
    pg_account_clear(&charge->own_rereads);
    pg_account_clear(&charge->stalls);
    g_free(charge);
}

PgEvictions *pg_evictions_new(PgInquiry *inquiry)
{
    PgEvictions *evictions = g_new0(PgEvictions, 1);
    evictions->inquiry = inquiry;
    evictions->files = g_hash_table_new_full(NULL, NULL, NULL, history_free);
    evictions->slots = pg_table_new(sizeof(uint32_t), &evictions->used_bytes);
    evictions->waves = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Wave)), FIRST_WAVE);
    evictions->charges = g_ptr_array_new_with_free_func(pg_charge_free);
    evictions->cgroup_charges = g_hash_table_new(NULL, NULL);
    evictions->unknown_cgroup = pg_names_intern(inquiry->pass->names, "");
    return evictions;
}

void pg_evictions_free(PgEvictions *evictions)
{
    pg_account_clear(&evictions->of_the_past);
    g_hash_table_unref(evictions->cgroup_charges);
    g_ptr_array_unref(evictions->charges);
    g_array_unref(evictions->waves);
    pg_table_free(evictions->slots);
    g_hash_table_unref(evictions->files);
    g_free(evictions);
}

/* ---- Waves and charges ---- */

static uint64_t now_of(const PgEvictions *evictions)
{
    return evictions->inquiry->model->time_ns;
}

static Wave *wave_at(const PgEvictions *evictions, uint32_t number)
{
    return &g_array_index(evictions->waves, Wave, number);
}

static uint32_t add_wave(PgEvictions *evictions, Wave wave)
{
    g_array_append_val(evictions->waves, wave);
    return evictions->waves->len - 1;
}

/* Returns `open` if it may take an eviction at this time, and otherwise a new charge. */
static PgCharge *continue_charge(PgEvictions *evictions, PgCharge *open, uint64_t time_ns)
{
    if (!open || pg_since(open->last_ns, time_ns) > PG_CHARGE_GAP_NS) {
        open = g_new(PgCharge, 1);
        *open = (PgCharge){.first_ns = time_ns, .first_harmful_ns = UINT64_MAX};
        g_ptr_array_add(evictions->charges, open);
    }
    open->last_ns = MAX(open->last_ns, time_ns);
    return open;
}

static guint count_of(const PgRanking *ranking)
{
    return ranking->amounts ? g_hash_table_size(ranking->amounts) : 0;
}

static void describe_suspect(PgSuspect *suspect, const PgParty *party)
{
    const PgSurge *surge = &party->surge;
    /* A leak is too slow to be a surge, so all that it holds counts. */
    uint64_t grown_bytes = party->is_proven && !surge->filled_bytes &&
                                   surge->grown_bytes < (int64_t)party->held_bytes / 4
                               ? party->held_bytes
                               : (uint64_t)MAX(surge->grown_bytes, 0);
    if (suspect->party != party)
        *suspect = (PgSuspect){.party = party, .onset_ns = surge->onset_ns};
    suspect->is_proven |= party->is_proven;
    suspect->claimed_bytes = MAX(suspect->claimed_bytes, pg_party_new_bytes(party));
    if (surge->pids.leader && (!suspect->pid || grown_bytes + surge->filled_bytes >=
                                                    suspect->grown_bytes + suspect->filled_bytes)) {
        suspect->pid = GPOINTER_TO_UINT(surge->pids.leader);
        suspect->process_count = count_of(&surge->pids);
    }
    suspect->grown_bytes = MAX(suspect->grown_bytes, grown_bytes);
    if (surge->filled_bytes < suspect->filled_bytes)
        return;
    suspect->filled_bytes = surge->filled_bytes;
    suspect->written_bytes = surge->written_bytes;
    suspect->file = surge->files.leader;
    suspect->file_bytes = surge->files.leader_bytes;
    suspect->file_count = count_of(&surge->files);
}

/* Gives the latest waves that have no proven cause the blame of `wave`. */
static void blame_in_hindsight(PgEvictions *evictions, const Wave *wave)
{
    guint last = evictions->waves->len - 1;
    for (guint i = last; i >= FIRST_WAVE && last - i < MAX_HINDSIGHT_WAVES; i--) {
        Wave *earlier = wave_at(evictions, i);
        if (wave->time_ns - earlier->time_ns > HINDSIGHT_NS)
            break;
        if (!earlier->charges[0]->cgroup && !earlier->charges[0]->suspect.is_proven)
            *earlier =
                (Wave){earlier->time_ns, {wave->charges[0], wave->charges[1]}, wave->first_share};
    }
}

static void begin_machine_wave(PgEvictions *evictions)
{
    PgBlame blame = pg_demand_blame(evictions->inquiry->demand);
    Wave wave = {.time_ns = now_of(evictions), .first_share = blame.first_share};
    PgCharge *doubted = blame.acquitted ? blame.acquitted->charge : NULL;
    if (doubted && wave.time_ns - doubted->first_ns < PG_SPELL_GAP_NS)
        doubted->suspect.is_proven = FALSE;
    for (int i = 0; i < PG_MAX_BLAMED && blame.parties[i]; i++) {
        PgParty *party = blame.parties[i];
        wave.charges[i] = party->charge = continue_charge(evictions, party->charge, wave.time_ns);
        describe_suspect(&party->charge->suspect, party);
    }
    if (!wave.charges[0])
        wave.charges[0] = evictions->blameless =
            continue_charge(evictions, evictions->blameless, wave.time_ns);
    if (wave.charges[0]->suspect.is_proven)
        blame_in_hindsight(evictions, &wave);
    evictions->machine_wave = add_wave(evictions, wave);
    evictions->machine_wave_pages = 0;
}

static gboolean is_over(const PgEvictions *evictions, uint32_t wave)
{
    return !wave || now_of(evictions) - wave_at(evictions, wave)->time_ns >= PG_TICK_NS;
}

static uint32_t machine_wave(PgEvictions *evictions, uint64_t pages)
{
    const PgInquiry *inquiry = evictions->inquiry;
    pg_demand_see_reclaim(inquiry->demand);
    uint64_t wave_pages = inquiry->model->memory.frames.cell_count / WAVES_PER_MEMORY;
    if (is_over(evictions, evictions->machine_wave) ||
        evictions->machine_wave_pages >= MAX(wave_pages, MIN_WAVE_PAGES))
        begin_machine_wave(evictions);
    evictions->machine_wave_pages += pages;
    wave_at(evictions, evictions->machine_wave)->charges[0]->evicted_pages += pages;
    evictions->latest_ns[FALSE] = now_of(evictions);
    return evictions->machine_wave;
}

static PgCharge *cgroup_charge(PgEvictions *evictions, const char *cgroup, uint64_t time_ns)
{
    PgCharge *open = g_hash_table_lookup(evictions->cgroup_charges, cgroup);
    PgCharge *charge = continue_charge(evictions, open, time_ns);
    if (charge != open)
        g_hash_table_insert(evictions->cgroup_charges, (char *)cgroup, charge);
    charge->cgroup = cgroup;
    return charge;
}

/* `owner` is the party to whose cgroup the pages were charged, or NULL if that is not known. */
static uint32_t cgroup_wave(PgEvictions *evictions, const PgParty *owner, uint64_t pages)
{
    uint64_t now_ns = evictions->latest_ns[TRUE] = now_of(evictions);
    PgCharge *charge =
        cgroup_charge(evictions, owner ? owner->cgroup : evictions->unknown_cgroup, now_ns);
    charge->knows_owner |= owner != NULL;
    charge->evicted_pages += pages;
    if (!is_over(evictions, charge->wave))
        return charge->wave;
    const PgParty *party =
        owner ? pg_demand_largest_in(evictions->inquiry->demand, owner->cgroup) : NULL;
    if (party && (party == charge->suspect.party ||
                  pg_party_new_bytes(party) > charge->suspect.claimed_bytes))
        describe_suspect(&charge->suspect, party);
    return charge->wave = add_wave(evictions, (Wave){now_ns, {charge}, 1});
}

static uint32_t wave_of(PgEvictions *evictions, Pagein__Reason reason, const PgParty *owner,
                        uint64_t pages)
{
    if (reason == PG_REASON(UNKNOWN) || reason == PG_REASON(MADVISE))
        return ON_DEMAND;
    const PgInquiry *inquiry = evictions->inquiry;
    uint32_t wave = reason == PG_REASON(CGROUP_LIMIT) ? cgroup_wave(evictions, owner, pages)
                                                      : machine_wave(evictions, pages);
    pg_demand_see_freed(inquiry->demand, (int64_t)pg_inquiry_bytes(inquiry, pages));
    return wave;
}

/* Returns a wave that `actor` has suffered from, with the charges that it goes to. */
static Wave harmful_wave(PgEvictions *evictions, uint32_t number, const PgActor *actor)
{
    Wave wave = *wave_at(evictions, number);
    /* A page that was cached before the run began is most likely charged to whoever needs it. */
    if (wave.charges[0]->cgroup == evictions->unknown_cgroup)
        wave.charges[0] = cgroup_charge(evictions, actor->party->cgroup, wave.time_ns);
    return wave;
}

static PgAccount *account_for(PgCharge *charge, uint64_t wave_ns, const PgActor *actor,
                              const PgFile *file)
{
    const PgSuspect *suspect = &charge->suspect;
    if (!charge->cgroup && file && suspect->party == actor->party &&
        suspect->filled_bytes > suspect->grown_bytes && !file->segments->len)
        return &charge->own_rereads;
    charge->first_harmful_ns = MIN(charge->first_harmful_ns, wave_ns);
    charge->last_harmful_ns = MAX(charge->last_harmful_ns, wave_ns);
    return &charge->refaults;
}

static void charge_wait(PgEvictions *evictions, uint32_t number, const PgWait *wait,
                        gboolean counts)
{
    Wave wave = harmful_wave(evictions, number, wait->actor);
    if (!wave.charges[0]->cgroup && wait->end_ns - wave.time_ns < PG_SPELL_GAP_NS)
        pg_demand_harm(evictions->inquiry->demand, wait->waited_ns);
    uint64_t left_ns = wait->waited_ns;
    for (int i = 0; counts && i < PG_MAX_BLAMED && wave.charges[i]; i++) {
        PgWait part = *wait;
        part.waited_ns =
            i || !wave.charges[1] ? left_ns : (uint64_t)((double)left_ns * wave.first_share);
        left_ns -= part.waited_ns;
        pg_account_add(wait->class == PG_WAIT_STALL
                           ? &wave.charges[i]->stalls
                           : account_for(wave.charges[i], wave.time_ns, wait->actor, wait->file),
                       &part);
    }
}

/* ---- The page cache and swap ---- */

static void vote(const PgEvictions *evictions, Majority *majority, uint32_t wave, uint64_t pages)
{
    gboolean is_same =
        wave_at(evictions, wave)->charges[0] == wave_at(evictions, majority->wave)->charges[0];
    if (is_same || pages >= majority->lead_pages)
        *majority =
            (Majority){wave, is_same ? majority->lead_pages + pages : pages - majority->lead_pages};
    else
        majority->lead_pages -= pages;
}

static uint64_t pages_of(const PgEvent *event)
{
    return event->count ?: event->extra_pages + UINT64_C(1);
}

static FileHistory *history_of(PgEvictions *evictions, uint32_t id)
{
    if (evictions->recent_file && evictions->recent_file->file->id == id)
        return evictions->recent_file;
    FileHistory *history = g_hash_table_lookup(evictions->files, GUINT_TO_POINTER(id));
    const PgFile *file = history ? NULL : pg_model_file(evictions->inquiry->model, id);
    if (file) {
        history = g_new(FileHistory, 1);
        *history = (FileHistory){
            .file = file,
            .pages = pg_table_new(sizeof(FilePage), &evictions->used_bytes),
            .end_page = (file->size_bytes >> evictions->inquiry->model->page_shift) + 1};
        g_hash_table_insert(evictions->files, GUINT_TO_POINTER(id), history);
    }
    return history ? evictions->recent_file = history : NULL;
}

/* A process that began after the evictions were over has lost nothing. It merely starts cold. */
static gboolean is_loss_to(const PgEvictions *evictions, uint32_t wave, const PgActor *actor)
{
    return wave >= FIRST_WAVE && pg_since(wave_at(evictions, wave)->charges[0]->last_ns,
                                          actor->process->start_time_ns) < HINDSIGHT_NS;
}

/* Tells whether a process that reads a page again is fetching back what it has just lost. */
static gboolean is_return(const PgEvictions *evictions, const FileHistory *history, uint32_t wave,
                          const PgActor *actor)
{
    const PgInquiry *inquiry = evictions->inquiry;
    uint64_t evicted_ns = wave_at(evictions, wave)->time_ns;
    return now_of(evictions) - evicted_ns < RETURN_NS &&
           (double)history->footprint_pages <
               OVERSIZE_SHARE * (double)inquiry->model->memory.frames.cell_count &&
           (evicted_ns >= actor->process->start_time_ns || pg_demand_is_harmful(inquiry->demand));
}

/*
 * Returns the wave in which a page of a file left the cache, where counted events have blurred
 * that. The wave of the file's Majority is taken for it, unless the file is still being read for
 * the first time.
 */
static uint32_t likely_wave(const PgEvictions *evictions, const FileHistory *history)
{
    uint64_t file_pages = history->file->size_bytes >> evictions->inquiry->model->page_shift;
    return history->evicted_pages >= history->added_pages || history->added_pages > file_pages
               ? history->away.wave
               : NO_WAVE;
}

static uint32_t wave_of_page(const PgEvictions *evictions, const FileHistory *history,
                             uint64_t file_page)
{
    const FilePage *page =
        file_page == PG_UNKNOWN_PAGE ? NULL : pg_table_peek(history->pages, file_page);
    uint32_t wave = page ? page->wave : NO_WAVE;
    return file_page == PG_UNKNOWN_PAGE || history->has_counted_evictions
               ? MAX(wave, likely_wave(evictions, history))
               : wave;
}

static void add_to_cache(PgEvictions *evictions, FileHistory *history, const PgStep *step,
                         PgActor *actor)
{
    const PgEvent *event = &step->item->event;
    uint64_t pages = pages_of(event);
    uint32_t wave =
        event->count || history->has_counted_evictions ? likely_wave(evictions, history) : NO_WAVE;
    history->added_pages += pages;
    history->away.lead_pages = pg_since(pages, history->away.lead_pages);
    history->latest_filler = actor ? actor->party->number : 0;
    history->footprint_pages += event->count && !wave ? pages : 0;
    for (uint64_t i = 0; !event->count && i < pages; i++) {
        FilePage *page = pg_table_get(history->pages, event->file_page + i);
        history->footprint_pages += !page->wave && !page->filler;
        page->filler = actor ? actor->party->number : 0;
        wave = MAX(wave, page->wave);
    }
    if (!actor)
        return;
    /* Only a call that does nothing but write is marked as a write, and not in every run. */
    gboolean writes =
        pg_access_writes(event->access) || (event->file_page >= history->end_page &&
                                            wave < FIRST_WAVE && history->file->path[0] == '/');
    gboolean is_again = !writes && is_loss_to(evictions, wave, actor);
    PgInquiry *inquiry = evictions->inquiry;
    pg_demand_fill(inquiry->demand, actor->party,
                   &(PgFill){actor->process->pid, history->file, pg_inquiry_bytes(inquiry, pages),
                             writes, is_again && is_return(evictions, history, wave, actor)});
    if (!is_again || !step->weight)
        return;
    Wave lost = harmful_wave(evictions, wave, actor);
    PgCharge *charge = lost.charges[0];
    if (charge->cgroup || charge->suspect.party != actor->party)
        pg_account_add_rereads(account_for(charge, lost.time_ns, actor, history->file), actor,
                               pages, now_of(evictions));
}

static void remove_from_cache(PgEvictions *evictions, FileHistory *history, const PgEvent *event)
{
    PgInquiry *inquiry = evictions->inquiry;
    uint64_t pages = pages_of(event);
    FilePage *page = event->count ? NULL : pg_table_get(history->pages, event->file_page);
    PgParty *filler =
        pg_demand_party_by_number(inquiry->demand, page ? page->filler : history->latest_filler);
    uint32_t wave = wave_of(evictions, event->reason, filler, pages);
    if (filler && wave != evictions->machine_wave)
        pg_demand_unfill(inquiry->demand, filler, pg_inquiry_bytes(inquiry, pages));
    vote(evictions, &history->away, wave, pages);
    history->evicted_pages += pages;
    history->has_counted_evictions |= event->count && wave >= FIRST_WAVE;
    for (uint64_t i = 0; page && i < pages; i++) {
        page = i ? pg_table_get(history->pages, event->file_page + i) : page;
        history->footprint_pages += !page->wave && !page->filler;
        page->wave = wave;
    }
}

static uint64_t slot_index(const PgEvent *event)
{
    return (uint64_t)event->swap_device << 48 ^ event->swap_slot;
}

/* Returns the party of a process whose page lies in the event's slot, or NULL if none is known. */
static PgParty *owner_of_slot(const PgEvictions *evictions, const PgEvent *event)
{
    const PgInquiry *inquiry = evictions->inquiry;
    const PgTable *slots =
        inquiry->model->memory.swap[event->swap_device % PG_MAX_SWAP_DEVICES].table;
    const PgCell *cell = slots ? pg_table_peek(slots, event->swap_slot) : NULL;
    const PgActor *owner =
        cell ? g_hash_table_lookup(inquiry->actors, GUINT_TO_POINTER(cell->space)) : NULL;
    return owner ? owner->party : NULL;
}

static void swap_out(PgEvictions *evictions, const PgItem *item, const PgActor *actor)
{
    const PgEvent *event = &item->event;
    uint64_t pages = pages_of(event);
    /* A run that sees pages leave their page tables also has the write that follows. */
    gboolean is_repeat = item->kind == PG_KIND(SWAP_WRITE) &&
                         pg_inquiry_holds(evictions->inquiry, PG_FACT(POPULATED));
    evictions->swapped_ns = now_of(evictions);
    PgParty *owner = actor ? actor->party : owner_of_slot(evictions, event);
    uint32_t wave = wave_of(evictions, event->reason, owner, is_repeat ? 0 : pages);
    if (owner && !is_repeat && wave != evictions->machine_wave)
        pg_demand_ungrow(evictions->inquiry->demand, owner,
                         pg_inquiry_bytes(evictions->inquiry, pages));
    evictions->swap_wave = wave;
    evictions->counted_swap_wave = event->count ? wave : evictions->counted_swap_wave;
    for (uint64_t i = 0; !event->count && i < pages; i++)
        *(uint32_t *)pg_table_get(evictions->slots, slot_index(event) + i) = wave;
}

/* Takes pages that a storm has added to the cache or removed from it, and whose files are not
 * known. */
static void see_unnamed_pages(PgEvictions *evictions, const PgItem *item, const PgActor *actor)
{
    const PgEvent *event = &item->event;
    if (item->kind == PG_KIND(CACHE_REMOVE))
        wave_of(evictions, event->reason, NULL, event->count);
    else if (actor)
        pg_demand_fill(evictions->inquiry->demand, actor->party,
                       &(PgFill){actor->process->pid, NULL,
                                 pg_inquiry_bytes(evictions->inquiry, event->count),
                                 pg_access_writes(event->access), FALSE});
}

void pg_evictions_observe(PgEvictions *evictions, const PgStep *step, PgActor *actor)
{
    const PgItem *item = step->item;
    if (item->kind == PG_KIND(SWAP_OUT) || item->kind == PG_KIND(SWAP_WRITE)) {
        swap_out(evictions, item, actor);
        return;
    }
    FileHistory *history = history_of(evictions, item->event.file);
    if (history && item->kind == PG_KIND(CACHE_ADD))
        add_to_cache(evictions, history, step, actor);
    else if (history)
        remove_from_cache(evictions, history, &item->event);
    else if (item->event.count)
        see_unnamed_pages(evictions, item, actor);
}

static gboolean is_within(void *cgroup, void *charge G_GNUC_UNUSED, void *ancestor)
{
    return pg_cgroup_is_within(cgroup, ancestor);
}

void pg_evictions_see_new_limit(PgEvictions *evictions, const char *cgroup)
{
    g_hash_table_foreach_remove(evictions->cgroup_charges, is_within, (char *)cgroup);
}

/* A neighbour's note has no pages, so it is taken to read again once it has read the file's size.
 */
static gboolean is_neighbour_return(PgEvictions *evictions, FileHistory *history,
                                    uint64_t size_bytes)
{
    if (now_of(evictions) - history->neighbour_ns > RETURN_NS)
        history->neighbour_bytes = 0;
    uint64_t before_bytes = history->neighbour_bytes;
    history->neighbour_bytes += size_bytes;
    history->neighbour_ns = now_of(evictions);
    return before_bytes >= history->file->size_bytes &&
           (double)history->file->size_bytes <
               OVERSIZE_SHARE * (double)pg_demand_memory_bytes(evictions->inquiry->demand);
}

void pg_evictions_see_neighbour(PgEvictions *evictions, const Pagein__Neighbour *note)
{
    PgInquiry *inquiry = evictions->inquiry;
    g_autofree char *name = pg_bytes_dup(note->name);
    g_autofree char *cgroup = pg_bytes_dup(note->cgroup);
    PgParty *party = pg_demand_party(inquiry->demand, name, cgroup);
    party->is_neighbour = party->spaces->len == 0;
    /* The note shows that there is reclaim, even if it comes just before the first eviction. */
    pg_demand_see_reclaim(inquiry->demand);
    uint64_t most_bytes = UINT64_C(1) << 50;
    uint64_t filled_bytes = MIN(note->filled_bytes, most_bytes);
    FileHistory *history = history_of(evictions, note->file);
    if (filled_bytes)
        pg_demand_fill(inquiry->demand, party,
                       &(PgFill){note->pid, history ? history->file : NULL, filled_bytes,
                                 note->writes,
                                 history && !note->writes &&
                                     is_neighbour_return(evictions, history, filled_bytes)});
    pg_demand_unfill(inquiry->demand, party, note->dropped_bytes);
    if (note->grown_bytes)
        pg_demand_grow_between(inquiry->demand, party, note->pid,
                               CLAMP(note->grown_bytes, -(int64_t)most_bytes, (int64_t)most_bytes),
                               note->from_ns, note->until_ns);
    party->surge.onset_ns = MIN(party->surge.onset_ns, note->from_ns);
    if (evictions->machine_wave && now_of(evictions) - evictions->latest_ns[FALSE] < HINDSIGHT_NS)
        begin_machine_wave(evictions);
}

void pg_evictions_charge_file(PgEvictions *evictions, PgWait *wait, uint64_t file_page,
                              gboolean counts)
{
    FileHistory *history = wait->file ? history_of(evictions, wait->file->id) : NULL;
    uint32_t wave = history ? wave_of_page(evictions, history, file_page) : NO_WAVE;
    wait->class =
        is_loss_to(evictions, wave, wait->actor) ? PG_WAIT_FILE_AGAIN : PG_WAIT_FIRST_READ;
    if (wait->class == PG_WAIT_FILE_AGAIN)
        charge_wait(evictions, wave, wait, counts);
}

void pg_evictions_charge_swap(PgEvictions *evictions, const PgWait *wait, const PgEvent *swap_in,
                              gboolean counts)
{
    const PgInquiry *inquiry = evictions->inquiry;
    pg_demand_see_freed(inquiry->demand, -(int64_t)pg_inquiry_bytes(inquiry, wait->count));
    const uint32_t *known = pg_table_peek(evictions->slots, slot_index(swap_in));
    /*
     * Where either event was only counted, the latest swap-out is taken for the page's own. A
     * majority would not do, since pages leave swap unseen when their process ends.
     */
    uint32_t wave = swap_in->count ? evictions->swap_wave
                                   : MAX(known ? *known : NO_WAVE, evictions->counted_swap_wave);
    if (wave >= FIRST_WAVE)
        charge_wait(evictions, wave, wait, counts);
    else if (counts && wave == NO_WAVE && wait->actor->was_running)
        pg_account_add(&evictions->of_the_past, wait);
}

void pg_evictions_charge_stall(PgEvictions *evictions, const PgWait *wait, gboolean for_cgroup)
{
    charge_wait(evictions,
                for_cgroup ? cgroup_wave(evictions, wait->actor->party, 0)
                           : machine_wave(evictions, 0),
                wait, TRUE);
}

/* ---- Reading out ---- */

const GPtrArray *pg_evictions_charges(const PgEvictions *evictions)
{
    return evictions->charges;
}

const PgAccount *pg_evictions_of_the_past(const PgEvictions *evictions)
{
    return &evictions->of_the_past;
}

uint64_t pg_evictions_footprint(const PgEvictions *evictions, const PgFile *file)
{
    const FileHistory *history = g_hash_table_lookup(evictions->files, GUINT_TO_POINTER(file->id));
    return history ? history->footprint_pages : 0;
}

uint64_t pg_evictions_latest_ns(const PgEvictions *evictions, gboolean for_cgroup)
{
    return evictions->latest_ns[for_cgroup != FALSE];
}

gboolean pg_evictions_is_swapping(const PgEvictions *evictions)
{
    return evictions->swapped_ns && now_of(evictions) - evictions->swapped_ns < PG_SECOND_NS;
}

void pg_charge_merge(PgCharge *charge, const PgCharge *other)
{
    pg_account_merge(&charge->refaults, &other->refaults);
    pg_account_merge(&charge->own_rereads, &other->own_rereads);
    pg_account_merge(&charge->stalls, &other->stalls);
    charge->knows_owner |= other->knows_owner;
    charge->evicted_pages += other->evicted_pages;
    charge->first_ns = MIN(charge->first_ns, other->first_ns);
    charge->last_ns = MAX(charge->last_ns, other->last_ns);
    charge->first_harmful_ns = MIN(charge->first_harmful_ns, other->first_harmful_ns);
    charge->last_harmful_ns = MAX(charge->last_harmful_ns, other->last_harmful_ns);
}

PgCharge *pg_charge_copy(const PgCharge *charge)
{
    PgCharge *copy = g_new(PgCharge, 1);
    *copy = (PgCharge){.cgroup = charge->cgroup,
                       .suspect = charge->suspect,
                       .first_ns = UINT64_MAX,
                       .first_harmful_ns = UINT64_MAX};
    pg_charge_merge(copy, charge);
    return copy;
}
