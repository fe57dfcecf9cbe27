/* The signals that a program gets, or does not act on, only because it runs under Valgrind. */
#pragma once

#include "agent/tool/private.h"

#include <pub_tool_tooliface.h>

/* Remembers where a block ends, if that is at an instruction that Valgrind could not decode. */
void pg_signals_note_block(const IRSB *block);

void pg_signals_code_stops(ThreadId thread);

/* Records a loss if the fatal `signal` was raised by an instruction that Valgrind does not know. */
void pg_signals_explain(Int signal);
