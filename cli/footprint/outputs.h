/* The outputs of `pagein footprint`. None may replace a file that the user did not mean it to. */
#pragma once

#include "lib/bundle/settings.h"

typedef struct {
    char *tar; /* Each of the three paths may be NULL. */
    char *image;
    char *folder;
    gboolean prints; /* A list or a verdict goes to standard output. */
} CliBundleOutputs;

/* Fails with a usage error if an output would replace a source, or overlap another output. */
gboolean cli_bundle_outputs_check(const CliBundleOutputs *outputs, char *const *sources,
                                  GError **error);

/*
 * Fails with a usage error if an archive would replace a file that a run used, or a file that
 * --include adds.
 */
gboolean cli_bundle_outputs_check_files(const CliBundleOutputs *outputs, const PgBundle *bundle,
                                        GError **error);

/*
 * Writes the bundle to each output. No file or folder appears until all have been written. An image
 * gets the `settings`.
 */
gboolean cli_bundle_outputs_write(const CliBundleOutputs *outputs, const PgBundle *bundle,
                                  const PgImageSettings *settings, GError **error);
