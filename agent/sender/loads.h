/* Finds out which function had a library loaded. */
#pragma once

#include "agent/sender/process.h"

/* Takes a RECORD_LOAD. */
void loads_take_record(Process *process, const RingRecord *record, const uint8_t *stack);
