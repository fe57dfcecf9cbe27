/* Works out where a mapping lies within a loaded ELF file. */
#pragma once

#include "lib/symbols/address_space.h"

/*
 * Sets the mapping's `image` and `bias`. An offset alone is not enough, since segments share pages
 * of the file, so the mappings that it replaces (`under`) and follows (`below`, perhaps across a
 * hole) are asked first. Either may be NULL.
 */
void pg_image_place(PgMapping *mapping, const PgMapping *under, const PgMapping *below);
