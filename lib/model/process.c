#include "lib/model/process.h"

#include <string.h>

#include "lib/model/aliases.h"

#define MAX_THREAD_NAME_BYTES 63

PgProcess *pg_process_new(uint32_t space, uint64_t time_ns, uint64_t *used_bytes)
{
    PgProcess *process = g_new0(PgProcess, 1);
    process->space = space;
    process->start_time_ns = time_ns;
    process->word_bits = 64;
    process->command = g_new0(char *, 1);
    process->cgroup = g_strdup("");
    process->mappings = pg_address_space_new(TRUE);
    process->pages = pg_table_new(sizeof(PgPage), used_bytes);
    return process;
}

void pg_process_free(PgProcess *process)
{
    pg_aliases_free(process->aliases);
    pg_table_free(process->pages);
    pg_heap_clear(&process->heap);
    pg_usages_clear(&process->usages);
    pg_address_space_free(process->mappings);
    g_strfreev(process->command);
    g_free(process->name);
    g_free(process->cgroup);
    g_clear_pointer(&process->thread_names, g_hash_table_unref);
    g_clear_pointer(&process->past, g_array_unref);
    g_free(process);
}

static void clear_identity(void *identity)
{
    g_free(((PgPastIdentity *)identity)->name);
    g_free(((PgPastIdentity *)identity)->cgroup);
}

void pg_process_add_past(PgProcess *process, const PgPastIdentity *identity)
{
    if (!process->past) {
        process->past = g_array_new(FALSE, FALSE, sizeof(PgPastIdentity));
        g_array_set_clear_func(process->past, clear_identity);
    }
    if (process->past->len == PG_MAX_PAST_IDENTITIES)
        g_array_remove_index(process->past, 0);
    PgPastIdentity copy = {g_strdup(identity->name), g_strdup(identity->cgroup),
                           identity->until_ns};
    g_array_append_val(process->past, copy);
}

void pg_process_set_thread_name(PgProcess *process, uint32_t tid, const char *name)
{
    if (!process->thread_names)
        process->thread_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (name)
        g_hash_table_insert(process->thread_names, GUINT_TO_POINTER(tid),
                            g_strndup(name, MIN(strlen(name), MAX_THREAD_NAME_BYTES)));
    else
        g_hash_table_remove(process->thread_names, GUINT_TO_POINTER(tid));
}

const char *pg_process_thread_name(const PgProcess *process, uint32_t tid)
{
    return process->thread_names ? g_hash_table_lookup(process->thread_names, GUINT_TO_POINTER(tid))
                                 : NULL;
}

void pg_process_own_mappings(PgProcess *process)
{
    if (!process->borrows_mappings)
        return;
    g_autoptr(PgAddressSpace) borrowed = process->mappings;
    process->mappings = pg_address_space_new(TRUE);
    pg_address_space_inherit(process->mappings, borrowed);
    process->charged_mapping_steps = 0;
    process->borrows_mappings = FALSE;
}

const char *pg_process_name(const PgProcess *process)
{
    if (process->name)
        return process->name;
    const char *program = process->command[0];
    if (!program || !*program)
        return "?";
    const char *slash = strrchr(program, '/');
    return slash && slash[1] ? slash + 1 : program;
}

const char *pg_process_title(const PgProcess *process)
{
    return process->name && process->command[0] ? process->command[0] : pg_process_name(process);
}

char *pg_process_describe_end(const PgProcess *process)
{
    if (!process->ended)
        return g_strdup("running");
    switch (process->ending) {
    case PAGEIN__ENDING__ENDING_EXIT:
        return g_strdup_printf("exited with %u", process->status);
    case PAGEIN__ENDING__ENDING_SIGNAL: {
        const char *name = sigabbrev_np((int)process->status);
        if (name)
            return g_strdup_printf("killed by SIG%s", name);
        return process->status ? g_strdup_printf("killed by signal %u", process->status)
                               : g_strdup("killed by a signal");
    }
    case PAGEIN__ENDING__ENDING_RECORDER_FAILED:
        return g_strdup("ended when its recorder gave up");
    case PAGEIN__ENDING__ENDING_EXEC:
        return g_strdup("replaced by exec");
    case PAGEIN__ENDING__ENDING_KILLED:
        return g_strdup("killed by SIGKILL");
    default:
        return g_strdup("ended");
    }
}

const PgMapping *pg_process_mapping(const PgProcess *process, uint64_t address)
{
    const PgRegion *region = pg_address_space_find(process->mappings, address);
    return region ? region->mapping : NULL;
}
