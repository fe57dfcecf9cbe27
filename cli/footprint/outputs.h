/* The outputs of `pagein footprint`, none of which may replace what the user did not mean. */
#pragma once

#include "lib/bundle/bundle.h"

typedef struct {
    char *tar; /* each path may be NULL */
    char *image;
    char *folder;
    gboolean prints; /* a list or a verdict goes to standard output */
} CliBundleOutputs;

/* A usage error if an output would replace a source, or would meet another output. */
gboolean cli_bundle_outputs_check(const CliBundleOutputs *outputs, char *const *sources,
                                  GError **error);

/* A usage error if an archive would replace a file that a run used, or that the bundle includes. */
gboolean cli_bundle_outputs_check_files(const CliBundleOutputs *outputs, const PgBundle *bundle,
                                        GError **error);

/* No file or folder appears until all have been written. An image runs the header's command. */
gboolean cli_bundle_outputs_write(const CliBundleOutputs *outputs, const PgBundle *bundle,
                                  const Pagein__RunHeader *header, GError **error);
