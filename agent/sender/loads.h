/* Finds out which function asked for a library to be loaded. */
#pragma once

#include "agent/sender/process.h"

/* Unwinds the stack in a RECORD_LOAD, and writes a note that names the caller, if one is found. */
void loads_take_record(Process *process, const RingRecord *record, const uint8_t *stack);
