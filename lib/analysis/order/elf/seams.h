/*
 * Works out which functions were compiled into sections of their own. A linked file does not say
 * so, but its DWARF has a range for each section, and assemblers and linkers pad differently.
 */
#pragma once

#include <gelf.h>

#include "lib/analysis/order/elf/pieces.h"

/*
 * Sets the `seam` of each piece, and `lacks_data_sections`. `debug` is the file that has the DWARF,
 * which may be `elf` itself.
 */
void pg_seams_find(PgPieces *pieces, Elf *elf, Elf *debug);
