/* Packs a program once if it is installed twice, as Debian's git is. */
#pragma once

#include "lib/bundle/bundle.h"

/*
 * Gives an executed file the inode of an earlier one with the same mode, time, attributes and
 * bytes, so that it is written as a hard link. Data files stay apart, because they may be written
 * to. Libraries stay apart, because the loader tells them from each other by their inodes.
 */
void pg_bundle_join_twins(PgBundle *bundle);
