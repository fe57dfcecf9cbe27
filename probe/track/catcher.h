/*
 * Gets hold of each binary at the moment when a process maps it. The probe's main thread comes to a
 * mapping some milliseconds later. A short-lived program may have been deleted or overwritten by
 * then, or its mount namespace may be gone.
 */
#pragma once

#include <sys/stat.h>

#include "lib/base/procfs.h"
#include "lib/symbols/elf_file.h"

typedef struct ProbeCatcher ProbeCatcher;
struct ProbeRequest;

typedef struct {
    int fd;             /* opened with O_PATH */
    struct stat status; /* the file's status when it was caught */
    GBytes *content;    /* a copy, if the file was small and had just been written; or NULL */
} ProbeCatch;

/* Hears of a binary that a process has mapped as code. `hear` may be NULL. */
typedef struct {
    void (*hear)(void *data, pid_t pid, const PgProcArea *area, Elf *elf);
    void *data;
} ProbeCodeListener;

/*
 * Starts a thread that watches the request's processes. Unless `followed` is NULL, it watches only
 * those whose pid has its bit set there. The thread calls `listener`. Returns NULL if the system
 * lacks the resources.
 */
ProbeCatcher *probe_catcher_new(const struct ProbeRequest *request, const uint64_t *followed,
                                ProbeCodeListener listener);
void probe_catcher_free(ProbeCatcher *catcher);

/*
 * Returns the file of `area` if process `pid` mapped it as code at about `time_ns`, or else NULL.
 * The catcher owns the result, which lasts until the next call to the catcher.
 */
const ProbeCatch *probe_catcher_find(ProbeCatcher *catcher, pid_t pid, const PgProcArea *area,
                                     uint64_t time_ns);

/* Lets go of the files that were mapped well before `time_ns`. */
void probe_catcher_expire(ProbeCatcher *catcher, uint64_t time_ns);
