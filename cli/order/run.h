/* One recording, as `pagein order` needs it. */
#pragma once

#include "cli/filters.h"
#include "cli/reading.h"
#include "lib/analysis/order/elf/pieces.h"
#include "lib/analysis/order/used_bytes.h"

typedef struct {
    CliReading reading;
    PgUsedBytes *usage;
    PgUsedFile *binary; /* This is what the run used of the file that is to be ordered. */
} CliOrderRun;

/*
 * Reads the source `name`, and returns a new run. Returns NULL, and says why in `error`, if the
 * source cannot be read or executed no code of the very build that `pieces` describes.
 */
CliOrderRun *cli_order_run_read(const char *name, const CliInput *input, const PgPieces *pieces,
                                GError **error);
void cli_order_run_free(CliOrderRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CliOrderRun, cli_order_run_free)

/*
 * Records the run's command again, with the same recorder and in the same folder. Returns the new
 * run, or NULL if it cannot be recorded or cli_order_run_read() refuses it.
 */
CliOrderRun *cli_order_run_repeat(const CliOrderRun *run, const PgPieces *pieces, GError **error);

/* Returns how the run's command ended, as a new string such as "exited with 0". */
char *cli_order_run_ending(const CliOrderRun *run);
