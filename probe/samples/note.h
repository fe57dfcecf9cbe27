/* Gathers the usages of a process's pages, in order of address, into a Sample note. */
#pragma once

#include "probe/samples/tables.h"

typedef struct {
    GArray *ranges; /* uint64_t, as in the note */
    GByteArray *usages;
    uint64_t end_page; /* the end of the last range */
    uint64_t locked_bytes;
    gboolean are_files_paused;
} ProbeSampleNote;

void probe_sample_note_init(ProbeSampleNote *note);
void probe_sample_note_clear(ProbeSampleNote *note);

/* Adds the block at `address`. Each page is in one of the three sets, or else it is absent. */
void probe_sample_note_add(ProbeSampleNote *note, uint64_t address, uint64_t idle,
                           uint64_t accessed, uint64_t unknown);

/* Writes the note and empties it. An empty note is written only for space 0, to end a round. */
void probe_sample_note_write(ProbeSampleNote *note, const PgNoteWriter *writer, uint32_t space);
