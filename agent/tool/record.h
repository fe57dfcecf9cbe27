/* Writes records on behalf of a thread, at the present count of instructions. */
#pragma once

#include "agent/tool/channel.h"

/* Completed in this address space. Up to date except while translated code runs. */
extern ULong pg_instructions;

/* The first touches that this address space has recorded. */
extern ULong pg_touch_count;

void pg_record(RingRecord record, const void *payload, SizeT payload_bytes);

/* Notes the kernel's id of the calling thread: at its start, and after a fork. */
void pg_record_learn_thread(ThreadId thread);
