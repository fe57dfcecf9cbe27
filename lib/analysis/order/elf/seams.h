/*
 * Works out which functions were compiled into sections of their own. A linked file does not say
 * so, but its DWARF has a range for each section, and assemblers and linkers pad differently.
 */
#pragma once

#include <gelf.h>

#include "lib/analysis/order/elf/pieces.h"

/* Sets each piece's `seam`, and `lacks_data_sections`. `debug` may be `elf` itself. */
void pg_seams_find(PgPieces *pieces, Elf *elf, Elf *debug);
