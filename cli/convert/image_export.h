/* The part of `pagein export` that writes the order of files for an image. */
#pragma once

#include "cli/filters.h"
#include "lib/export/image_order.h"

/*
 * Writes the order of `source`, which is a run or a plan's file, to `path`. `root` is the folder of
 * which the image is made, or NULL. Returns the exit status.
 */
int cli_export_image_order(const PgImageFormat *format, char *source, const CliInput *input,
                           const char *root, const char *path, GError **error);
