#include "agent/sender/process.h"

#include <string.h>

Process *process_new(Run *run, Channel *channel)
{
    Process *process = g_new0(Process, 1);
    process->run = run;
    process->channel = channel;
    process->next_command = g_ptr_array_new_with_free_func(g_free);
    process->mappings = pg_address_space_new(FALSE);
    return process;
}

void process_end(Process *process, Pagein__Ending ending, uint32_t status)
{
    PgFileNotes *files = process->run->files;
    gboolean is_exec = ending == PAGEIN__ENDING__ENDING_EXEC;
    if (files)
        pg_file_notes_end_space(files, process->space);
    if (files && is_exec && status)
        pg_file_notes_add_gap(files, "a program ran outside Valgrind; `pagein record` follows all "
                                     "but set-user-id ones");
    pg_write_end(&process->run->notes, process->space, ending, is_exec ? 0 : status,
                 process->instructions);
    process->ended = TRUE;
}

Channel *process_finish(Process *process)
{
    if (process->space && !process->ended) {
        gboolean abandoned = process->channel->ring->abandoned != 0;
        if (abandoned)
            run_add_loss(process->run, process->space,
                         "a process went on unrecorded, since pagein-sender was stuck");
        process->run->time_ns = MAX(process->run->time_ns, pg_clock_now_ns());
        process_end(process,
                    abandoned ? PAGEIN__ENDING__ENDING_UNKNOWN : PAGEIN__ENDING__ENDING_KILLED, 0);
    }
    g_clear_pointer(&process->text, text_file_close);
    g_clear_pointer(&process->loose_code, pg_loose_code_free);
    pg_address_space_free(process->mappings);
    g_ptr_array_unref(process->next_command);
    g_strfreev(process->command);
    Channel *channel = process->channel;
    g_free(process);
    return channel;
}

const PgMapping *process_mention(const Process *process, PgSymbolKind kind, uint64_t address)
{
    const PgRegion *region = pg_address_space_find(process->mappings, address);
    const PgMapping *mapping = region ? region->mapping : NULL;
    if (mapping && kind == PG_SYMBOL_FUNCTION && process->loose_code &&
        pg_mapping_may_be_generated(mapping))
        pg_space_place_code(process_space(process), process->loose_code, address,
                            process->record_time_ns);
    pg_namer_mention(process->run->namer, mapping, kind, address);
    return mapping;
}
