/* The model of a past moment, replayed from the nearest snapshot or link of the trail. */
#pragma once

#include "viewer/data/run.h"

/*
 * Brings the run's `cursor` to a position, or to the head's if that is earlier. Only one worker may
 * call this at a time, and it must not hold the run's lock.
 */
void seek_cursor(Run *run, uint64_t position, GCancellable *cancel);
