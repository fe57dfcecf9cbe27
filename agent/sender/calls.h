/* Announces the names of the functions in a RECORD_CALLS, and then writes the record as a note. */
#pragma once

#include "agent/sender/process.h"

void calls_take_record(Process *process, const RingRecord *record, const void *payload);
