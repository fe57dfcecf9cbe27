/* The processes that run on this machine now, for choosing one to record. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    uint64_t resident_bytes;
    char *command; /* The command is printable. */
} Running;

/*
 * Returns a new array of Running, the largest first, without the kernel's threads and the viewer.
 * It may block on a process that is paging, so the main thread must not call it.
 */
GArray *running_list(void);
