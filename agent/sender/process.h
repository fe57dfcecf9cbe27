/* What the sender knows of one traced process, from its start or its fork to its end. */
#pragma once

#include "agent/sender/channel.h"
#include "agent/sender/text.h"
#include "lib/producer/writer/space_writer.h"
#include "lib/symbols/loose_code.h"

typedef struct {
    Run *run;
    Channel *channel;
    TextFile *text;

    uint32_t pid;
    uint32_t space;        /* 0 before the first RECORD_START */
    uint32_t parent_space; /* the address space that forked this process, or 0 */
    uint32_t word_bits;
    uint64_t instructions;
    gboolean ended; /* the address space has ended; after an exec, another one follows */
    GStrv command;
    GPtrArray *next_command;
    PgAddressSpace *mappings;
    PgLooseCode *loose_code;
    uint64_t record_time_ns;
} Process;

static inline PgSpaceWriter process_space(const Process *process)
{
    return (PgSpaceWriter){&process->run->notes, process->space, process->mappings};
}

/* Returns a new process, which owns `channel` until process_finish(). */
Process *process_new(Run *run, Channel *channel);

/*
 * Frees the process and returns its channel, which the caller then owns. A process that has not
 * reported its own end is recorded as killed, or with an unknown ending if it gave up on the
 * sender.
 */
Channel *process_finish(Process *process);

/* Announces the symbol at an address, if it is new. Returns the mapping there, or NULL. */
const PgMapping *process_mention(const Process *process, PgSymbolKind kind, uint64_t address);

/* Records the end of the present address space. After an exec, another one follows. */
void process_end(Process *process, Pagein__Ending ending, uint32_t status);
