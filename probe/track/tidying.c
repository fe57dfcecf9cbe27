#include "probe/track/tidying.h"

#include <malloc.h>

#include "probe/stacks/unwinder.h"

#define TRIM_STEP_BYTES (16u << 20)
#define LIGHT_TRIM_STEP_BYTES (4u << 20)
#define LIGHT_TRIM_INTERVAL_NS UINT64_C(10000000000)
#define LIGHT_TABLE_BYTES (8u << 20)

/* Returns a new set of each PgFile that a process holds. */
static GHashTable *find_files_in_use(const ProbeProcesses *processes)
{
    GHashTable *in_use = g_hash_table_new(NULL, NULL);
    g_autoptr(GList) all = g_hash_table_get_values(processes->by_pid);
    for (const GList *each = all; each; each = each->next) {
        const ProbeProcess *process = each->data;
        g_hash_table_add(in_use, (void *)process->layout.program);
        if (process->loose_code)
            g_hash_table_add(in_use, (void *)pg_loose_code_file(process->loose_code));
        for (const PgRegion *region = pg_address_space_next(process->mappings, 0); region;
             region = pg_address_space_next(process->mappings, region->end)) {
            g_hash_table_add(in_use, (void *)region->mapping->file);
            g_hash_table_add(in_use, (void *)region->mapping->image);
        }
    }
    return in_use;
}

void probe_tidying_trim_binaries(ProbeProcesses *processes)
{
    PgNamer *namer = probe_files_namer(processes->files);
    uint64_t read_bytes = pg_namer_read_bytes(namer) - processes->trimmed_at_bytes;
    uint64_t now_ns = processes->output.time_ns;
    if (processes->is_light ? read_bytes <= LIGHT_TRIM_STEP_BYTES &&
                                  now_ns < processes->trimmed_ns + LIGHT_TRIM_INTERVAL_NS
                            : read_bytes <= TRIM_STEP_BYTES)
        return;
    processes->trimmed_at_bytes += read_bytes;
    processes->trimmed_ns = now_ns;
    g_autoptr(GHashTable) in_use = find_files_in_use(processes);
    pg_namer_close_others(namer, in_use);
    if (!processes->is_light)
        return;
    pg_namer_shed(namer, LIGHT_TABLE_BYTES);
    malloc_trim(0);
}

gboolean probe_tidying_forget_files(ProbeProcesses *processes)
{
    if (!probe_files_are_many(processes->files))
        return FALSE;
    if (processes->unwinder)
        probe_unwinder_forget_files(processes->unwinder);
    g_autoptr(GHashTable) in_use = find_files_in_use(processes);
    probe_files_forget(processes->files, in_use);
    return TRUE;
}

void probe_tidying_bury(ProbeProcesses *processes)
{
    g_autoptr(GList) all = g_hash_table_get_values(processes->by_pid);
    for (const GList *each = all; each; each = each->next)
        if (!probe_process_runs(each->data))
            probe_processes_end(processes, each->data, -1);
}
