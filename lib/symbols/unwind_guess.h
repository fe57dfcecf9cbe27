/* What x86 code itself shows of its frames, where a binary's tables say nothing. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/symbols/elf_file.h"
#include "lib/symbols/unwind_rule.h"

PgUnwindRule pg_unwind_frame_pointer_rule(unsigned word_bytes);

/* Returns the rule for a linked address that no table covers. It may be PG_RULE_NONE. */
PgUnwindRule pg_unwind_guess_rule(PgBinary *binary, uint64_t address, unsigned word_bytes);

/* Returns the rule that Go's own table gives, or PG_RULE_NONE if the code is not Go's. */
PgUnwindRule pg_unwind_go_rule(PgBinary *binary, uint64_t address, unsigned word_bytes);

/*
 * Tells whether the code at `address` is what a process runs first. `is_covered` says if it has
 * tables.
 */
gboolean pg_unwind_is_in_entry(Elf *elf, uint64_t address, gboolean is_covered);

/* Tells whether the x86-64 code at `address`, or at the next byte, calls rt_sigreturn. */
gboolean pg_unwind_returns_from_signal(Elf *elf, uint64_t address);

/* Returns FALSE if the bytes up to `address` are known, and no call instruction ends with them. */
gboolean pg_unwind_may_end_call(Elf *elf, uint64_t address);
