/*
 * Lets a program speak to pagein's recorders. While nothing records, each macro is a few
 * instructions that do nothing. Define NVALGRIND to leave even those out.
 */
#ifndef PAGEIN_H
#define PAGEIN_H

#include <valgrind/valgrind.h>

enum {
    PAGEIN_REQUEST_MARK = VG_USERREQ_TOOL_BASE('P', 'G'),
    PAGEIN_REQUEST_FORGET
};

/* Under Valgrind, makes every page fresh again, so that its next access is a first touch. */
#define PAGEIN_FORGET() VALGRIND_DO_CLIENT_REQUEST_STMT(PAGEIN_REQUEST_FORGET, 0, 0, 0, 0, 0)

#ifdef NVALGRIND
#define PAGEIN_MARK(name) VALGRIND_DO_CLIENT_REQUEST_STMT(PAGEIN_REQUEST_MARK, (name), 0, 0, 0, 0)
#else

/* Names this point of the run, for the options --from NAME and --until NAME. */
#define PAGEIN_MARK(name)                                                                          \
    do {                                                                                           \
        const char *pagein_name_ = (const char *)(name);                                           \
        if (VALGRIND_DO_CLIENT_REQUEST_EXPR(1, PAGEIN_REQUEST_MARK, pagein_name_, 0, 0, 0, 0) &&   \
            __builtin_expect(pagein_switch_.wishes.any != 0, 0))                                   \
            pagein_send_mark_(pagein_name_);                                                       \
    } while (0)

/*
 * The rest of this file is how a mark reaches a recorder at native speed, and is not for programs
 * to use. docs/reference/protocol.md describes it.
 */
#include <sys/syscall.h>

#define PAGEIN_PRCTL_SET_NAME_ 15L
#define PAGEIN_PRCTL_GET_NAME_ 16L
#define PAGEIN_SIGNALS_SET_MASK_ 2L
#define PAGEIN_PRCTL_GET_KILL_POLICY_ 34L
#define PAGEIN_KILL_LATE_ 0L
#define PAGEIN_PART_TAG_ 0x1c /* The first part of a mark adds 1 to this, and the last adds 2. */
#define PAGEIN_PART_BYTES_ 14
#define PAGEIN_MARK_BYTES_ 1024

/* This is the C library's `environ`, under a name with which no declaration conflicts. */
extern char **pagein_environment_ __asm__("environ") __attribute__((weak));

/* Only the library of --heap defines this. It has the run note the heap as it is now. */
extern void pagein_flush_heap_(void) __asm__("pagein_heap_flush")
    __attribute__((weak, visibility("default")));

/* The call is made here, so that a mark needs no C library, binds no symbol and keeps errno. */
static __inline__ __attribute__((always_inline)) long pagein_call_(long number, long a, long b,
                                                                   long c, long d)
{
#if defined(__x86_64__)
    __asm__ volatile("movq %q4, %%r10; xorl %%r8d, %%r8d; syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(d)
                     : "rcx", "r8", "r10", "r11", "memory");
#elif defined(__i386__)
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(a), "c"(b), "d"(c), "S"(d), "D"(0L)
                     : "memory");
#else
    (void)a, (void)b, (void)c, (void)d; /* No recorder runs on this machine. */
#endif
    return number;
}

/* A recorder that attaches to a running process finds each of these by its section and magic. */
static volatile struct {
    char magic[6];
    union {
        struct {
            unsigned char start;
            unsigned char recorder_count;
        } of;
        unsigned short any;
    } wishes;
} pagein_switch_ __attribute__((section("pagein_marks"), aligned(8))) = {
    {'p', 'a', 'g', 'e', 'i', 'n'}, {{0, 0}}};

/*
 * A recorder asks the command that it starts for marks by making explicit Linux's default policy
 * for hardware memory errors. A user asks through the environment. Both are read at the start, so
 * that no mark faults on them.
 */
static __attribute__((constructor(101))) void pagein_read_wishes_(void)
{
    const char *wish = "PAGEIN_MARKS=1";
    char **entry = &pagein_environment_ ? pagein_environment_ : (char **)0;
    pagein_switch_.wishes.of.start =
        pagein_call_(SYS_prctl, PAGEIN_PRCTL_GET_KILL_POLICY_, 0, 0, 0) == PAGEIN_KILL_LATE_;
    for (; entry && *entry; entry++) {
        int i = 0;
        while (wish[i] && (*entry)[i] == wish[i])
            i++;
        if (!wish[i])
            pagein_switch_.wishes.of.start = 1;
    }
    pagein_switch_.magic[5] = 'N'; /* This tells a late recorder that it may have missed marks. */
}

/*
 * The thread takes each part of the mark as its name for a moment, since that is the one text that
 * perf events report without root. A signal's handler must not make a mark in between.
 */
static __attribute__((noinline, unused)) void pagein_send_mark_(const char *name)
{
    const volatile char *text = name;
    unsigned int signals[2] = {~0u, ~0u};
    unsigned int old_signals[2] = {0, 0};
    char own_name[16] = {0};
    char part[16];
    int length = 0;
    int done = 0;
    while (text && length < PAGEIN_MARK_BYTES_ && text[length])
        length++;
    if (pagein_flush_heap_)
        pagein_flush_heap_();
    pagein_call_(SYS_rt_sigprocmask, PAGEIN_SIGNALS_SET_MASK_, (long)signals, (long)old_signals,
                 sizeof signals);
    pagein_call_(SYS_prctl, PAGEIN_PRCTL_GET_NAME_, (long)own_name, 0, 0);
    do {
        int i = 1;
        part[0] =
            (char)(PAGEIN_PART_TAG_ + (done == 0) + 2 * (length - done <= PAGEIN_PART_BYTES_));
        while (i <= PAGEIN_PART_BYTES_ && done < length)
            part[i++] = text[done++];
        part[i] = 0;
        pagein_call_(SYS_prctl, PAGEIN_PRCTL_SET_NAME_, (long)part, 0, 0);
    } while (done < length);
    pagein_call_(SYS_prctl, PAGEIN_PRCTL_SET_NAME_, (long)own_name, 0, 0);
    pagein_call_(SYS_rt_sigprocmask, PAGEIN_SIGNALS_SET_MASK_, (long)old_signals, 0,
                 sizeof signals);
}

#endif
#endif
