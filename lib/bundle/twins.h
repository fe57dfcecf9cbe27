/* Packs a program once if it is installed twice, as Debian's git is. */
#pragma once

#include "lib/bundle/bundle.h"

/*
 * Gives an executed file the inode of an earlier one with the same mode, time, attributes and
 * bytes, so that it is written as a hard link. Data may be written to, and the loader tells
 * libraries apart by their inodes, so those stay as they are.
 */
void pg_bundle_join_twins(PgBundle *bundle);
