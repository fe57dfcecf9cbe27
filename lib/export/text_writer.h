/*
 * A run in the pagein.PID text format. Each process has the lines of its own file; where the
 * process changes, a line in the style of Valgrind's banner says so.
 */
#pragma once

#include "lib/analysis/names.h"
#include "lib/model/step.h"

typedef struct PgTextWriter PgTextWriter;

/* Borrows both. */
PgTextWriter *pg_text_writer_new(const PgModel *model, PgNames *names);
void pg_text_writer_free(PgTextWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgTextWriter, pg_text_writer_free)

/* Takes every step, and appends the line of a first touch. One that is left out uses up its number.
 */
void pg_text_writer_append(PgTextWriter *writer, GString *out, const PgStep *step);
