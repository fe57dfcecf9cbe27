/* Follows a process's mappings, to name its addresses, and passes each change on to the run. */
#pragma once

#include "agent/sender/process.h"

/* Applies a record that changes the process's mappings. A record of any other type is ignored. */
void mappings_take_record(Process *process, const RingRecord *record, const char *payload);
