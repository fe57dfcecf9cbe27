/* Adds to a finished bundle what an image needs beside the files that the runs used. */
#pragma once

#include "lib/bundle/bundle.h"

/*
 * Makes the bundle hold a folder, or with `content` a file, that no run needed. The folders on the
 * way are added too. A folder that the root has keeps its mode and owner. Anything else gets
 * `mode`, and belongs to root. A file replaces one that the bundle held. The path must be resolved.
 *
 * Returns the entry. It fails and returns NULL if something of another type is in the way.
 */
PgBundleEntry *pg_bundle_put(PgBundle *bundle, const char *path, uint32_t mode, GBytes *content,
                             GError **error);
