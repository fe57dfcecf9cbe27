#include "preload/huge/forks.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "preload/huge/anon.h"
#include "preload/huge/say.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define POOL_NAME "/anon_hugepage"

/* The parent waits until the child has written to this pipe, or has died. */
static __thread int gate[2] __attribute__((tls_model("initial-exec")));

static bool is_resident(void *page)
{
    unsigned char state;
    return mincore(page, SMALL_PAGE, &state) == 0 && state & 1;
}

static bool has_room_for(char *start, const char *end)
{
    uint64_t needed_bytes = 0;
    for (char *page = start; page < end; page += HUGE_PAGE)
        needed_bytes += is_resident(page) ? HUGE_PAGE : 0;
    struct sysinfo memory;
    return sysinfo(&memory) == 0 && needed_bytes / memory.mem_unit < memory.totalram / 4;
}

/* The copy is ordinary memory, so that it cannot run out as the pool can. */
static bool copy_mapping(char *start, char *end, int protection)
{
    size_t size_bytes = end - start;
    char *copy = has_room_for(start, end)
                     ? anon_map_aligned(size_bytes, READ_WRITE, ANONYMOUS | MAP_NORESERVE)
                     : MAP_FAILED;
    if (copy == MAP_FAILED)
        return false;
    for (size_t done = 0; protection && done < size_bytes; done += HUGE_PAGE)
        if (is_resident(start + done))
            memcpy(copy + done, start + done, HUGE_PAGE);
    if (mprotect(copy, size_bytes, protection) == 0 &&
        mremap(copy, size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start)
        return true;
    next.munmap(copy, size_bytes);
    return false;
}

/*
 * Copies the mapping in a line of /proc/self/maps, if it is private data from the pool. Code is
 * never written, and so is left as it is. Returns false if the copy fails.
 */
static bool copy_if_from_pool(char *line)
{
    char *rest;
    char *start = (char *)strtoul(line, &rest, 16);
    char *end = (char *)strtoul(rest + 1, &rest, 16);
    bool is_data = strncmp(rest, " rw-p", 5) == 0;
    /* The part of an arena that it has not grown into has no rights, and no reservation here. */
    bool is_unopened = strncmp(rest, " ---p", 5) == 0 && !is_resident(start);
    return !strstr(rest, POOL_NAME) || !(is_data || is_unopened) ||
           copy_mapping(start, end, is_data ? READ_WRITE : PROT_NONE);
}

/* This reads without stdio, which would allocate, and so write to the pool's pages. */
static bool copy_mappings(int maps_fd)
{
    bool is_done = true;
    char text[2048];
    char line[160];
    size_t length = 0;
    for (ssize_t count; (count = read(maps_fd, text, sizeof text)) > 0;) {
        for (ssize_t i = 0; i < count; i++) {
            if (text[i] != '\n') {
                line[length] = text[i];
                length += length < sizeof line - 1;
                continue;
            }
            line[length] = '\0';
            length = 0;
            is_done &= copy_if_from_pool(line);
        }
    }
    return is_done;
}

static void before_fork(void)
{
    int saved_errno = errno;
    if (pipe2(gate, O_CLOEXEC) != 0)
        gate[0] = gate[1] = -1;
    errno = saved_errno;
}

static void in_parent(void)
{
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    char done;
    close(gate[1]);
    TEMP_FAILURE_RETRY(read(gate[0], &done, 1));
    close(gate[0]);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static void in_child(void)
{
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* Signals are blocked, since what a handler wrote between a copy and its move would be lost. */
    sigset_t all;
    sigset_t original;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &original);
    int maps_fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps_fd < 0 || !copy_mappings(maps_fd))
        say(program_invocation_short_name,
            "a forked child cannot copy its heap, and the kernel kills it if the pool runs out; "
            "keep as much of the pool free as the heap takes");
    close(maps_fd);
    /* Another thread's child may hold the pipe open, so closing it would not be enough. */
    TEMP_FAILURE_RETRY(write(gate[1], "", 1));
    close(gate[1]);
    close(gate[0]);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

void forks_start(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
