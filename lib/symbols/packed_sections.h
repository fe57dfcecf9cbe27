/* Unpacks the compressed debug information. */
#pragma once

#include "lib/symbols/elf_file.h"

/*
 * The ELF file in .gnu_debugdata ("MiniDebugInfo"), in which Fedora and Android keep a stripped
 * binary's function names. NULL if there is none, or if it is damaged.
 */
GBytes *pg_sections_unpack_mini_debug_info(Elf *elf);

/*
 * Unpacks each compressed section of `elf`, which may be NULL. elfutils learnt zstd only in version
 * 0.189. Returns the memory that such sections lie in from then on, which must outlive their use.
 */
GPtrArray *pg_sections_unpack(Elf *elf);
