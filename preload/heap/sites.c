#include "preload/heap/sites.h"

#include <unwind.h>

#define DEEP_FRAMES 64
#define DEEP_SALT 1
#define ENTRY_LIMIT (HEAP_SITE_LIMIT - HEAP_TINY_SITE_LIMIT)
#define PAGE_ENTRIES (HEAP_PAGE_BYTES / sizeof(SiteEntry))

static const SiteEntry unknown;
static bool has_run_out;
static uint32_t entry_count;
static uint32_t tiny_count;
static uint32_t chunk_places[ENTRY_LIMIT / SITE_CHUNK_ENTRIES];

typedef struct {
    SiteEntry *entry;
    const uintptr_t *caller;
    size_t count;
} Lesson;

static _Unwind_Reason_Code learn_frame(struct _Unwind_Context *frame, void *data)
{
    Lesson *lesson = data;
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(frame) - 1;
    if (slot <= lesson->caller)
        return lesson->count ? _URC_END_OF_STACK : _URC_NO_REASON;
    /* The frame that a signal has interrupted left no return address, and ends the lesson. */
    int is_interrupted = 0;
    uintptr_t ip = _Unwind_GetIPInfo(frame, &is_interrupted);
    if (is_interrupted || !ip || slot - lesson->caller > UINT16_MAX || *slot != ip)
        return _URC_END_OF_STACK;
    lesson->entry->slots[lesson->count] = slot - lesson->caller;
    lesson->entry->returns[lesson->count] = ip;
    return ++lesson->count < SITE_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Returns the next value of a counter, or `limit` once it has reached that. */
static uint32_t count_up(uint32_t *counter, uint32_t limit)
{
    uint32_t value = *counter < limit ? __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED) : limit;
    return value < limit ? value : limit;
}

/* Returns the number of the entry with this index, or 0 if there is no room for it. */
static uint32_t make_entry(uint32_t index)
{
    uint32_t *place = &chunk_places[index / SITE_CHUNK_ENTRIES];
    if (!*place)
        __sync_bool_compare_and_swap(place, 0, library_map(SITE_CHUNK_ENTRIES * sizeof(SiteEntry)));
    uint64_t number = *place * PAGE_ENTRIES + index % SITE_CHUNK_ENTRIES;
    return *place && number <= UINT32_MAX ? number : 0;
}

void sites_announce(uint32_t site)
{
    library_send(HEAP_MESSAGE_SITE, site, python.thread_frame != 0);
}

const SiteEntry *sites_learn(uint64_t key, const uintptr_t *caller, bool is_tiny,
                             bool checks_frames)
{
    uint32_t tiny_site = is_tiny ? count_up(&tiny_count, HEAP_TINY_SITE_LIMIT - 1) + 1 : 0;
    uint32_t index =
        tiny_site < HEAP_TINY_SITE_LIMIT ? count_up(&entry_count, ENTRY_LIMIT) : ENTRY_LIMIT;
    uint32_t number = index < ENTRY_LIMIT ? make_entry(index) : 0;
    if (!number) {
        if (!has_run_out)
            library_tell(HEAP_NO_SITES, NULL);
        has_run_out = true;
        return &unknown;
    }

    SiteEntry *entry = site_entry(number);
    *entry = (SiteEntry){.key = key, .site = is_tiny ? tiny_site : HEAP_TINY_SITE_LIMIT + index};
    for (size_t i = 0; i < SITE_FRAMES; i++)
        entry->returns[i] = *caller;
    if (checks_frames)
        _Unwind_Backtrace(learn_frame, &(Lesson){entry, caller, 0});
    /* The probe gets the stack before any thread can give a block this site. */
    sites_announce(entry->site);
    while (!__atomic_compare_exchange_n(site_bucket(key), &entry->next, number, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    return entry;
}

uint32_t sites_find_deep(const SiteEntry *entry, const uintptr_t *caller)
{
    for (size_t depth = SITE_FRAMES; depth < DEEP_FRAMES && entry->slots[SITE_FRAMES - 1];
         depth += SITE_FRAMES) {
        caller += entry->slots[SITE_FRAMES - 1];
        const SiteEntry *outer = sites_look_up(
            site_mix(entry->key, DEEP_SALT), (SiteQuery){.caller = caller, .checks_frames = true});
        if (!outer->site)
            break;
        entry = outer;
    }
    return entry->site;
}
