/* What all the processes of a run share: its outputs, its names and its clock. */
#pragma once

#include "agent/ring.h"
#include "agent/sender/options.h"
#include "lib/producer/file_uses/notes.h"
#include "lib/producer/writer/note_writer.h"
#include "lib/symbols/namer.h"

typedef struct {
    const SenderOptions *options;
    Pagein__RunHeader header;
    PgProducer *producer; /* NULL before the start, and if the run is written as text */
    PgNoteWriter notes;
    PgStackIds *stacks;
    PgFileNotes *files; /* NULL unless files are recorded */
    PgNamer *namer;
    uint64_t time_ns; /* the time of the latest record; it never goes back */
    uint32_t space_count;
    gboolean failed; /* some output is incomplete, and the user has been told */
} Run;

Run *run_new(const SenderOptions *options, const RingSettings *settings);

/* Opens the recording and the uplink, once the first process has given its command. */
gboolean run_start(Run *run, const char *const *command, GError **error);

gboolean run_is_text(const Run *run);

void run_add_loss(Run *run, uint32_t space, const char *cause);

/* Completes the outputs and frees the run. Returns FALSE if any output is incomplete. */
gboolean run_finish(Run *run);
