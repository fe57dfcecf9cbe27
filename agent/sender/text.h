/* One process's pagein.PID file. */
#pragma once

#include "agent/sender/run.h"

typedef struct TextFile TextFile;

TextFile *text_file_new(Run *run, uint32_t pid, GError **error);

/* Adds the line for a first touch. `code` is the mapping at the touch's ip, or NULL. */
void text_file_add(TextFile *file, const PgItem *touch, uint32_t word_bits, const PgMapping *code);

/* Writes the lines that wait. Whatever cannot be written is kept for the next flush. */
void text_file_flush(TextFile *file);

/*
 * Flushes and frees the file. If lines were lost, this says how many and marks the run as failed.
 */
void text_file_close(TextFile *file);
