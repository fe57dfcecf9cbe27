/* The model of a past moment, replayed from the nearest snapshot. */
#pragma once

#include "viewer/data/run.h"

/* Brings `cursor` to a position up to the head's. For one worker at a time, without the lock. */
void seek_cursor(Run *run, uint64_t position, GCancellable *cancel);
