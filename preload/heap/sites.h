/*
 * Gives each call stack that allocates a number, its site, in a few nanoseconds.
 *
 * A stack is looked up by its first return address and its depth in bytes. The entry says where on
 * the stack the next return addresses lie, and what they were. If one of them differs, that address
 * leads to another entry. Only a stack that has no entry is unwound, to learn those places, and the
 * probe is then asked to capture it in full.
 */
#pragma once

#include "preload/heap/python.h"

#define SITE_FRAMES 8
#define SITE_CHUNK_ENTRIES 1024
#define SITE_CHECK_BLOCKS 8192

/* In an entry point, this is the address on the stack of the return address to its caller. */
#define CALLER ((const uintptr_t *)__builtin_dwarf_cfa() - 1)

typedef struct {
    uint64_t key;
    uint32_t next; /* the next entry of the bucket, as for site_entry() */
    uint32_t site;
    /* Each slot counts words from the first return address. One that is not used is 0. */
    uint16_t slots[SITE_FRAMES];
    uint32_t returns[SITE_FRAMES]; /* the low half of what each slot held */
} SiteEntry;

/* Says how a block's site is to be found. */
typedef struct {
    const uintptr_t *caller;
    uint64_t script; /* a hash of the interpreter's frames, or 0 */
    bool is_tiny;
    bool checks_frames; /* Without this, the first return address and the depth must do. */
} SiteQuery;

/* Makes the entry of a key, and returns it. If there is no room, that has site 0 and no frames. */
const SiteEntry *sites_learn(uint64_t key, const uintptr_t *caller, bool is_tiny,
                             bool checks_frames);

/* Has the probe capture the stack of this thread, as that of a site. */
void sites_announce(uint32_t site);

/* Returns a site that stands for up to 64 frames, given the entry for the first ones. */
uint32_t sites_find_deep(const SiteEntry *entry, const uintptr_t *caller);

HOT uint64_t site_mix(uint64_t hash, uint64_t word)
{
    return ((hash << 32 | hash >> 32) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

HOT uint32_t *site_bucket(uint64_t key)
{
    return &ROOT->site_buckets[key >> (64 - SITE_BUCKET_BITS)];
}

/* An entry is known by its distance from HEAP_OWN_START, in entries. */
HOT SiteEntry *site_entry(uint32_t number)
{
    return (SiteEntry *)HEAP_OWN_START + number;
}

/* Returns the index of the first frame in which the stack differs, or else SITE_FRAMES. */
HOT size_t site_compare(const SiteEntry *entry, const uintptr_t *caller)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < SITE_FRAMES; i++)
        if ((uint32_t)caller[entry->slots[i]] != entry->returns[i])
            return i;
    return SITE_FRAMES;
}

HOT const SiteEntry *sites_look_up(uint64_t key, SiteQuery query)
{
    for (uint32_t number = __atomic_load_n(site_bucket(key), __ATOMIC_ACQUIRE); LIKELY(number);) {
        const SiteEntry *entry = site_entry(number);
        if (UNLIKELY(entry->key != key)) {
            number = entry->next;
            continue;
        }
        size_t index = query.checks_frames ? site_compare(entry, query.caller) : SITE_FRAMES;
        if (index == SITE_FRAMES)
            return entry;
        key = site_mix(key, query.caller[entry->slots[index]]);
        number = __atomic_load_n(site_bucket(key), __ATOMIC_ACQUIRE);
    }
    return sites_learn(key, query.caller, query.is_tiny, query.checks_frames);
}

/* A thread's pointer lies just above its stack, so threads that run the same code share entries. */
HOT const SiteEntry *sites_find(SiteQuery query)
{
    uint64_t depth_bytes = (uintptr_t)__builtin_thread_pointer() - (uintptr_t)query.caller;
    uint64_t place = site_mix(depth_bytes + query.is_tiny, *query.caller);
    return sites_look_up(site_mix(query.script, place), query);
}

/* Now and then has the probe capture a known site again, to see how far its stacks agree. */
HOT void sites_check(uint32_t site)
{
    if (UNLIKELY(++thread.blocks_since_check % SITE_CHECK_BLOCKS == 0))
        sites_announce(site);
}
