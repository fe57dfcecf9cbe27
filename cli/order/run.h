/* One recording, as `pagein order` needs it. */
#pragma once

#include "cli/filters.h"
#include "cli/reading.h"
#include "lib/analysis/order/elf/pieces.h"
#include "lib/analysis/order/used_bytes.h"

typedef struct {
    CliReading reading;
    PgUsedBytes *usage;
    PgUsedFile *binary; /* what it used of the file to be ordered */
} CliOrderRun;

/* Fails, and says why, unless the run executed code of this very build. */
CliOrderRun *cli_order_run_read(const char *name, const CliInput *input, const PgPieces *pieces,
                                GError **error);
void cli_order_run_free(CliOrderRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CliOrderRun, cli_order_run_free)

/* Runs the recorded command again, with the same recorder, in the same folder. */
CliOrderRun *cli_order_run_repeat(const CliOrderRun *run, const PgPieces *pieces, GError **error);

/* A new string, such as "exited with 0". */
char *cli_order_run_ending(const CliOrderRun *run);
