/*
 * A run in the pagein.PID text format. Each process has the lines of its own file; where the
 * process changes, a line in the style of Valgrind's banner says so.
 */
#pragma once

#include "lib/analysis/names.h"
#include "lib/model/step.h"

typedef struct PgTextWriter PgTextWriter;

/* Returns a new writer, which borrows `model` and `names`. */
PgTextWriter *pg_text_writer_new(const PgModel *model, PgNames *names);
void pg_text_writer_free(PgTextWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgTextWriter, pg_text_writer_free)

/*
 * Appends a line to `out` if the step is a first touch. It must be given every step. A touch that
 * the filter leaves out gets no line, but uses up its number.
 */
void pg_text_writer_append(PgTextWriter *writer, GString *out, const PgStep *step);
