/* One process's pagein.PID file. */
#pragma once

#include "agent/sender/run.h"

typedef struct TextFile TextFile;

TextFile *text_file_new(Run *run, uint32_t pid, GError **error);

/* `code` is the mapping at the touch's ip, or NULL. */
void text_file_add(TextFile *file, const PgItem *touch, uint32_t word_bits, const PgMapping *code);

/* What cannot be written is kept for the next try. Closing says how much never was. */
void text_file_flush(TextFile *file);
void text_file_close(TextFile *file);
