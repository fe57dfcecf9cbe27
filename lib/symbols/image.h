/* Works out where a mapping lies within a loaded ELF file. */
#pragma once

#include "lib/symbols/address_space.h"

/*
 * Sets the mapping's `image` and `bias`. An offset alone is not enough, since segments share pages
 * of the file. So the function first tries the images of `under`, which is the mapping that this
 * one replaces, and of `below`, which this one follows, perhaps across a hole. Either may be NULL.
 */
void pg_image_place(PgMapping *mapping, const PgMapping *under, const PgMapping *below);
