/* Builds the notes that name things, from the plain values that a recorder has at hand. */
#pragma once

#include <elf.h>

#include "stream/producer.h"

/* `file` holds all but the segments, which are the PT_LOAD entries. Free the note's `file` with
 * g_free(); it borrows the strings. */
Pagein__Note pg_note_file(const Pagein__File *file, const Elf64_Phdr *segments,
                          size_t segment_count);

/* `kind` is a Pagein__SymbolKind. The note borrows `name`. */
Pagein__Symbol pg_note_symbol(uint32_t file, int kind, uint64_t address, uint64_t size_bytes,
                              const char *name);

/* The note which says that the mapping at `address` takes its names from a file from now on. */
Pagein__Symbol pg_note_placement(uint32_t file, uint64_t address, uint64_t bias);

/* Where notes go that belong to no address space, for a maker of runs that is no producer. */
typedef struct {
    void (*send)(const Pagein__Note *note, void *data);
    void *data;
} PgNoteSink;

/* Gives call stacks their ids, in bounded memory: a stack not seen for long gets a new one. */
typedef struct PgStackIds PgStackIds;

PgStackIds *pg_stack_ids_new(PgProducer *producer);
PgStackIds *pg_stack_ids_new_with_sink(PgNoteSink sink);
void pg_stack_ids_free(PgStackIds *stacks);

/* The id of a stack, innermost first. A new one is sent to the producer or the sink. */
uint32_t pg_stack_ids_get(PgStackIds *stacks, uint64_t time_ns, const uint64_t *ips, size_t depth);
