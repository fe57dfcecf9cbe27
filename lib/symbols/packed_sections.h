/* Unpacks the compressed debug information. */
#pragma once

#include "lib/symbols/elf_file.h"

/*
 * Returns new bytes with the ELF file in .gnu_debugdata ("MiniDebugInfo"), in which Fedora and
 * Android keep a stripped binary's function names. Returns NULL if the section is missing or
 * damaged, or unpacks to more than 256 MiB.
 */
GBytes *pg_sections_unpack_mini_debug_info(Elf *elf);

/*
 * Unpacks each compressed section of `elf`, which may be NULL. elfutils learnt zstd only in version
 * 0.189, so this function unpacks such sections itself if need be. Returns a new array that owns
 * their memory, which the caller must keep while the sections are in use.
 */
GPtrArray *pg_sections_unpack(Elf *elf);
