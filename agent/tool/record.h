/* Writes records on behalf of a thread, at the present count of instructions. */
#pragma once

#include "agent/tool/channel.h"

/*
 * The count of instructions that this address space has completed. It is up to date except while
 * translated code runs.
 */
extern ULong pg_instructions;

/* The first touches that this address space has recorded. */
extern ULong pg_touch_count;

void pg_record(RingRecord record, const void *payload, SizeT payload_bytes);

/* Remembers the kernel's id of the calling thread. Call it as a thread starts, and after a fork. */
void pg_record_learn_thread(ThreadId thread);
