#include "preload/heap/python.h"

Python python;

extern WEAK const unsigned long python_version __asm__("Py_Version");
extern WEAK const uint64_t python_runtime[] __asm__("_PyRuntime");
extern WEAK const char *python_own_thread(void) __asm__("PyGILState_GetThisThreadState");
/* Each of the next two got its second name in 3.13. */
extern WEAK const char *python_old_running_thread(void) __asm__("_PyThreadState_UncheckedGet");
extern WEAK const char *python_running_thread(void) __asm__("PyThreadState_GetUnchecked");
extern WEAK int python_old_is_ending(void) __asm__("_Py_IsFinalizing");
extern WEAK int python_is_ending(void) __asm__("Py_IsFinalizing");

bool python_find(void)
{
    unsigned long version = &python_version ? python_version >> 16 : 0;
    Python found = {0};
    /* From 3.13 on, the runtime begins with a table of offsets. Its third word says "no GIL". */
    if (version == 0x30b)
        found =
            (Python){.thread_frame = 56, .loop_frame = 8, .frame_previous = 48, .has_loops = true};
    else if (version == 0x30c)
        found = (Python){.thread_frame = 56, .frame_previous = 8, .has_loops = true};
    else if (version >= 0x30d && version <= 0x30f && python_runtime && !python_runtime[2])
        found = (Python){.thread_frame = python_runtime[version == 0x30d ? 23 : 26],
                         .frame_previous = 8};
    found.running_thread = python_running_thread ?: python_old_running_thread;
    found.is_ending = python_is_ending ?: python_old_is_ending;
    if (found.running_thread && found.is_ending && python_own_thread)
        python = found;
    return python.thread_frame;
}

uint64_t python_hash_frames(void)
{
    /* An interpreter that ends frees the frames of threads that still run. */
    return python.is_ending() ? 0 : python_hash_frames_of(python_own_thread());
}
