#include "probe/perf/backlog.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probe/perf/records.h"
#include "probe/track/mappings.h"
#include "probe/track/watcher.h"

/*
 * Reading a mapping from /proc takes about 1 µs, and holds its process up. This pause between
 * checks keeps that to a 20th of the time.
 */
#define PAUSE_NS_PER_AREA UINT64_C(20000)
#define PAGEMAP_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)
#define NEVER G_MAXUINT
#define MAX_INBOX_BYTES (16u << 20)

typedef struct {
    uint64_t time_ns;
    size_t offset; /* where the record starts in `words` */
} Entry;

/* What /proc showed of one process during this drain. */
typedef struct {
    GArray *areas;        /* PgProcArea; empty if /proc was not read */
    GHashTable *arrivals; /* for a PgProcArea that has moved, the index of its first record */
} Sight;

struct ProbeBacklog {
    ProbeRings *rings;
    ProbeProcesses *processes;
    GArray *entries;
    GArray *words;      /* uint64_t: the records, one after the other */
    GHashTable *sights; /* Sight, by address space */
    guint current;      /* This is the index of the record that the reader has been given. */

    ProbeWatcher *watcher; /* may be NULL */
    GMutex lock;           /* This guards the reading of `rings`, and `inbox`. */
    GArray *inbox;         /* uint64_t: the time of each record, and then the record */
};

static void free_sight(void *data)
{
    Sight *sight = data;
    g_array_unref(sight->areas);
    g_hash_table_unref(sight->arrivals);
    g_free(sight);
}

static void receive(const struct perf_event_header *record, uint64_t time_ns, void *inbox)
{
    g_array_append_val(inbox, time_ns);
    g_array_append_vals(inbox, record, record->size / sizeof(uint64_t));
}

static void empty_rings(void *data)
{
    ProbeBacklog *backlog = data;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&backlog->lock);
    if (backlog->inbox->len * sizeof(uint64_t) < MAX_INBOX_BYTES)
        probe_rings_read(backlog->rings, pg_clock_now_ns(), receive, backlog->inbox);
}

ProbeBacklog *probe_backlog_new(ProbeRings *rings, ProbeProcesses *processes)
{
    ProbeBacklog *backlog = g_new0(ProbeBacklog, 1);
    backlog->rings = rings;
    backlog->processes = processes;
    backlog->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    backlog->words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    backlog->sights = g_hash_table_new_full(NULL, NULL, NULL, free_sight);
    g_mutex_init(&backlog->lock);
    backlog->inbox = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    backlog->watcher =
        probe_watcher_new("faults", probe_rings_wake_fd(rings), empty_rings, backlog);
    return backlog;
}

void probe_backlog_free(ProbeBacklog *backlog)
{
    g_clear_pointer(&backlog->watcher, probe_watcher_free);
    g_array_unref(backlog->inbox);
    g_mutex_clear(&backlog->lock);
    g_hash_table_unref(backlog->sights);
    g_array_unref(backlog->words);
    g_array_unref(backlog->entries);
    g_free(backlog);
}

static void keep(const struct perf_event_header *record, uint64_t time_ns, void *data)
{
    ProbeBacklog *backlog = data;
    g_array_append_vals(backlog->entries, &(Entry){time_ns, backlog->words->len}, 1);
    g_array_append_vals(backlog->words, record, record->size / sizeof(uint64_t));
}

/* Adds all records up to now to the backlog. */
static void catch_up(ProbeBacklog *backlog)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&backlog->lock);
    const uint64_t *words = (const uint64_t *)backlog->inbox->data;
    for (guint at = 0; at < backlog->inbox->len;) {
        const struct perf_event_header *record = (const void *)&words[at + 1];
        keep(record, words[at], backlog);
        at += 1 + record->size / sizeof(uint64_t);
    }
    g_array_set_size(backlog->inbox, 0);
    probe_rings_read(backlog->rings, pg_clock_now_ns(), keep, backlog);
}

/* Returns a record of the backlog. The pointer lasts until more records are kept. */
static const struct perf_event_header *record_at(const ProbeBacklog *backlog, guint index)
{
    return (const void *)&g_array_index(backlog->words, uint64_t,
                                        g_array_index(backlog->entries, Entry, index).offset);
}

static Sight *sight_of(ProbeBacklog *backlog, ProbeProcess *process)
{
    Sight *sight = g_hash_table_lookup(backlog->sights, GUINT_TO_POINTER(process->space));
    if (sight)
        return sight;
    uint64_t now_ns = pg_clock_now_ns();
    gboolean is_due = now_ns >= process->next_check_ns;
    sight = g_new(Sight, 1);
    sight->areas = is_due ? pg_procfs_areas(process->pid, "maps")
                          : g_array_new(FALSE, FALSE, sizeof(PgProcArea));
    sight->arrivals = g_hash_table_new(NULL, NULL);
    if (is_due)
        process->next_check_ns = now_ns + sight->areas->len * PAUSE_NS_PER_AREA;
    g_hash_table_insert(backlog->sights, GUINT_TO_POINTER(process->space), sight);
    return sight;
}

static int direction_of(const void *address, const void *item)
{
    const PgProcArea *area = item;
    return *(const uint64_t *)address < area->start ? -1 : *(const uint64_t *)address >= area->end;
}

static const PgProcArea *area_at(const Sight *sight, uint64_t address)
{
    return sight->areas->len ? bsearch(&address, sight->areas->data, sight->areas->len,
                                       sizeof(PgProcArea), direction_of)
                             : NULL;
}

/*
 * Returns whether an area maps something other than `mapping` does. A file may have been renamed,
 * or overlayfs may give it two inode numbers, but both do not happen at once.
 */
static gboolean differs(const PgMapping *mapping, const PgProcArea *area)
{
    if (mapping->file)
        return mapping->file->inode != area->inode && strcmp(mapping->file->path, area->name) != 0;
    return area->inode && !pg_area_take_memory_path(&(PgMapping){0}, area->name);
}

/* Returns whether a record from `first` on tells how the area at `address` came to be there. */
static gboolean is_explained(const ProbeBacklog *backlog, guint first, pid_t pid, uint64_t address)
{
    for (guint i = first; i < backlog->entries->len; i++) {
        const struct perf_event_header *record = record_at(backlog, i);
        PgProcArea made;
        if (probe_perf_read_exec(record) == pid ||
            (record->type == PERF_RECORD_MMAP2 && probe_perf_read_mapping(record, &made) == pid &&
             direction_of(&address, &made) == 0))
            return TRUE;
    }
    return FALSE;
}

static gboolean has_page(int pagemap, uint64_t page)
{
    uint64_t entry;
    return pread(pagemap, &entry, sizeof entry, (off_t)(page * sizeof entry)) == sizeof entry &&
           entry & PAGEMAP_PRESENT_OR_SWAPPED;
}

/*
 * Returns the index after the last fault that must have been in the old mapping, or NEVER if the
 * pagemap cannot be opened. A fault must have been there if its page is gone now, or had another
 * fault later on. A read and then a write of one page do not count as two faults.
 */
static guint find_arrival(const ProbeBacklog *backlog, guint first, pid_t pid, const PgRegion *old)
{
    int pagemap = pg_procfs_open_pagemap(pid);
    if (pagemap < 0)
        return NEVER;
    g_autoptr(GHashTable) later = g_hash_table_new(NULL, NULL);
    guint arrival = backlog->entries->len;
    for (uint64_t next_page = 0; arrival > first; arrival--) {
        const ProbeSample *sample = (const ProbeSample *)record_at(backlog, arrival - 1);
        if (sample->header.type != PERF_RECORD_SAMPLE || (pid_t)sample->pid != pid ||
            sample->address < old->start || sample->address >= old->end)
            continue;
        uint64_t page = sample->address / getpagesize();
        if (!has_page(pagemap, page) ||
            (!g_hash_table_add(later, GSIZE_TO_POINTER(page)) && page != next_page))
            break;
        next_page = page;
    }
    close(pagemap);
    return arrival;
}

static void check_fault(ProbeBacklog *backlog, guint index)
{
    const ProbeSample *sample = (const ProbeSample *)record_at(backlog, index);
    uint64_t address = sample->address;
    ProbeProcess *process = probe_processes_find(backlog->processes, (pid_t)sample->pid);
    const PgRegion *region = process ? probe_mappings_find(process, address) : NULL;
    Sight *sight = region ? sight_of(backlog, process) : NULL;
    const PgProcArea *area = sight ? area_at(sight, address) : NULL;
    if (!area || !differs(region->mapping, area))
        return;
    void *arrival;
    if (!g_hash_table_lookup_extended(sight->arrivals, area, NULL, &arrival)) {
        catch_up(backlog);
        arrival = GUINT_TO_POINTER(is_explained(backlog, index, process->pid, address)
                                       ? NEVER
                                       : find_arrival(backlog, index, process->pid, region));
        g_hash_table_insert(sight->arrivals, (void *)area, arrival);
    }
    if (index >= GPOINTER_TO_UINT(arrival))
        probe_mappings_describe(backlog->processes, process, area);
}

void probe_backlog_drain(ProbeBacklog *backlog, ProbeRingReader reader, void *data)
{
    catch_up(backlog);
    /*
     * The records that a check adds are later than what the check saw of /proc, so they wait for
     * the next drain.
     */
    guint count = backlog->entries->len;
    guint word_count = backlog->words->len;
    for (guint i = 0; i < count; i++) {
        uint64_t time_ns = backlog->processes->output.time_ns =
            g_array_index(backlog->entries, Entry, i).time_ns;
        if (record_at(backlog, i)->type == PERF_RECORD_SAMPLE)
            check_fault(backlog, i);
        backlog->current = i;
        reader(record_at(backlog, i), time_ns, data);
    }
    g_array_remove_range(backlog->entries, 0, count);
    g_array_remove_range(backlog->words, 0, word_count);
    for (guint i = 0; i < backlog->entries->len; i++)
        g_array_index(backlog->entries, Entry, i).offset -= word_count;
    g_hash_table_remove_all(backlog->sights);
}

static gboolean is_same_fault(const struct perf_event_header *record, const ProbeSample *fault)
{
    const ProbeSample *sample = (const ProbeSample *)record;
    return record->type == PERF_RECORD_SAMPLE && sample->tid == fault->tid &&
           sample->address == fault->address && sample->ip == fault->ip;
}

gboolean probe_backlog_fault_recurs(ProbeBacklog *backlog, uint64_t until_ns)
{
    const ProbeSample *fault = (const ProbeSample *)record_at(backlog, backlog->current);
    for (guint i = backlog->current + 1; i < backlog->entries->len; i++) {
        if (g_array_index(backlog->entries, Entry, i).time_ns > until_ns)
            return FALSE;
        if (is_same_fault(record_at(backlog, i), fault))
            return TRUE;
    }
    /* Newer records stay in the inbox, since keeping them would move the reader's record. */
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&backlog->lock);
    probe_rings_read(backlog->rings, pg_clock_now_ns(), receive, backlog->inbox);
    const uint64_t *words = (const uint64_t *)backlog->inbox->data;
    for (guint at = 0; at < backlog->inbox->len && words[at] <= until_ns;) {
        const struct perf_event_header *record = (const void *)&words[at + 1];
        if (is_same_fault(record, fault))
            return TRUE;
        at += 1 + record->size / sizeof(uint64_t);
    }
    return FALSE;
}
