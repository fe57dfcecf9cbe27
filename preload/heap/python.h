/*
 * Reads CPython's frames. Every line of a script has much the same native stack, so sites are told
 * apart by these frames too.
 */
#pragma once

#include "preload/heap/library.h"

#define PYTHON_HASHED_FRAMES 4
#define PYTHON_FRAME_INSTRUCTION 56 /* This offset is the same in every known version. */

/* The offsets mean what those of PgPythonLayout do. */
typedef struct {
    size_t thread_frame; /* It is 0 unless the program has an interpreter of a known version. */
    size_t loop_frame;
    size_t frame_previous;
    bool has_loops;
    const char *(*running_thread)(void);
    int (*is_ending)(void);
} Python;

extern INTERNAL Python python;

/* Fills in `python`, and returns whether the program is linked with a known interpreter. */
bool python_find(void);

/* Returns a hash of the innermost frames of this thread, which need not hold the GIL. */
uint64_t python_hash_frames(void);

HOT const char *python_field(const char *structure, size_t offset)
{
    return *(const char *const *)(structure + offset);
}

/* Returns a hash of the innermost frames of a PyThreadState, which may be NULL. */
HOT uint64_t python_hash_frames_of(const char *state)
{
    const char *frame = state ? python_field(state, python.thread_frame) : NULL;
    if (frame && python.has_loops)
        frame = python_field(frame, python.loop_frame);
    uint64_t hash = 0;
    for (int i = 0; frame && i < PYTHON_HASHED_FRAMES; i++) {
        hash = (hash << 13 | hash >> 51) + (uintptr_t)python_field(frame, PYTHON_FRAME_INSTRUCTION);
        frame = python_field(frame, python.frame_previous);
    }
    return hash * UINT64_C(0xff51afd7ed558ccd);
}
