/* Turns a RECORD_CALLS into a note, after the names of its functions. */
#pragma once

#include "sender_process.h"

void calls_take_record(Process *process, const RingRecord *record, const void *payload);
