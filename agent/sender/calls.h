/* Turns a RECORD_CALLS into a note, after the names of its functions. */
#pragma once

#include "agent/sender/process.h"

void calls_take_record(Process *process, const RingRecord *record, const void *payload);
