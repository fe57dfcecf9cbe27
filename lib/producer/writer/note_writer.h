/*
 * The one writer of the notes that describe processes, mappings, files and symbols. The recorders,
 * the importers and checkpoints all use it, and differ only in where its items go.
 */
#pragma once

#include "lib/recording/item.h"
#include "lib/recording/stack.h"
#include "lib/symbols/address_space.h"
#include "lib/symbols/file.h"
#include "lib/symbols/namer.h"

typedef struct {
    void (*add)(void *data, const PgItem *item);
    void *data;
    const uint64_t *time_ns; /* Each item gets the time that this holds when it is written. */
    /* This callback returns a file's id in the run. If it is NULL, the file's own id is used. */
    uint32_t (*file_id)(void *data, const PgFile *file);
} PgNoteWriter;

/* Writes one note. `space` is 0 for a note that belongs to no address space. */
void pg_write_note(const PgNoteWriter *writer, uint32_t space, Pagein__Note note);

/*
 * These fields mean what those of ProcessStart do in proto/pagein.proto. Any pointer may be NULL.
 */
typedef struct {
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t parent_space;
    Pagein__Origin origin;
    const char *const *command;
    const char *name;
    const char *cgroup;
    uint32_t word_bits;
    gboolean inherits;
    gboolean inherits_pages;
} PgProcessStart;

void pg_write_start(const PgNoteWriter *writer, uint32_t space, const PgProcessStart *start);
void pg_write_end(const PgNoteWriter *writer, uint32_t space, Pagein__Ending ending,
                  uint32_t status, uint64_t instructions);

/* Returns the id that notes give to a file, which is 0 for NULL. */
uint32_t pg_note_writer_file_id(const PgNoteWriter *writer, const PgFile *file);

/* Describes a file under its own id. Its `segments` may be NULL. */
void pg_write_file(const PgNoteWriter *writer, const PgFile *file);
void pg_write_symbol(const PgNoteWriter *writer, const PgFile *file, PgSymbolKind kind,
                     const PgSymbol *symbol);

/* Returns a sink through which a namer announces its files and symbols. It borrows `writer`. */
PgNamerSink pg_note_writer_namer_sink(const PgNoteWriter *writer);

void pg_write_stack(const PgNoteWriter *writer, uint32_t id, const PgStack *stack);

/* Notes a thread's name, or its end if `name` is NULL. */
void pg_write_thread(const PgNoteWriter *writer, uint32_t space, uint32_t tid, const char *name);
void pg_write_mark(const PgNoteWriter *writer, uint32_t space, const char *name, uint32_t tid,
                   uint64_t instructions);

/*
 * Notes that `count` events were lost, which is 0 if nobody can know how many. They were lost since
 * `from_ns`, or since the latest item if that is 0.
 */
void pg_write_loss(const PgNoteWriter *writer, uint32_t space, uint64_t count, const char *cause,
                   uint64_t from_ns);

/* Returns the message that describes a mapping, which borrows the mapping's name. */
Pagein__Mapping pg_mapping_message(const PgNoteWriter *writer, const PgMapping *mapping);

/* Gives call stacks their ids, in bounded memory. A stack not seen for long gets a new one. */
typedef struct PgStackIds PgStackIds;

/* Returns a new table of ids. It borrows `writer`, through which it notes each new stack. */
PgStackIds *pg_stack_ids_new(const PgNoteWriter *writer);
void pg_stack_ids_free(PgStackIds *stacks);

/* Has the table keep fewer stacks than a reader does, by the weight of PG_STACK_WINDOW_BYTES. */
void pg_stack_ids_limit(PgStackIds *stacks, size_t limit_bytes);

uint32_t pg_stack_ids_get(PgStackIds *stacks, const PgStack *stack);

/* Returns the highest id that the table has given. */
uint32_t pg_stack_ids_last(const PgStackIds *stacks);
