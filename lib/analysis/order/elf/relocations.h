/* What the dynamic loader does to an ELF file before its first instruction runs. */
#pragma once

#include <gelf.h>

#include "lib/analysis/order/elf/pieces.h"

/* Fills in the fields of `pieces` that are about relocations and loading. */
void pg_relocations_read(PgPieces *pieces, Elf *elf);
