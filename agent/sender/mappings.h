/* Follows a process's mappings, to name its addresses, and passes each change on to the run. */
#pragma once

#include "agent/sender/process.h"

/* Does nothing with a record of another kind. */
void mappings_take_record(Process *process, const RingRecord *record, const char *payload);
