/*
 * The table of the system calls that use files, and what a recorder reports of each call. This
 * header needs no libc, since the Valgrind tool and the eBPF programs share it with the ptrace
 * recorder. A call has one or two operands. Each operand gives a PgFileStep, which notes.h turns
 * into notes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PG_FILE_PATH_BYTES 4096
#define PG_FILE_CALL_LIMIT 472
#define PG_FILE_CWD (-100) /* AT_FDCWD */

/* The kernel's flags, which are the same for both word sizes. */
#define PG_OPEN_CREATE 0100
#define PG_OPEN_EXCLUSIVE 0200
#define PG_OPEN_TRUNCATE 01000
#define PG_OPEN_APPEND 02000
#define PG_OPEN_NO_FOLLOW 0400000
#define PG_AT_NO_FOLLOW 0x100
#define PG_AT_FOLLOW 0x400

typedef enum {
    PG_FILE_NONE,

    /* These actions take a path. */
    PG_FILE_OPEN,
    PG_FILE_STAT,
    PG_FILE_READ_LINK,
    PG_FILE_ALTER,
    PG_FILE_EXECUTE,
    PG_FILE_ENTER,
    PG_FILE_CREATE,
    PG_FILE_REMOVE,
    PG_FILE_MOVE,      /* The path is the old name. The thread's next step creates the new one. */
    PG_FILE_HARD_LINK, /* The path is the existing name. The thread's next step adds another. */
    PG_FILE_LINK_TEXT, /* The path is the target of a link that the thread's next step creates. */

    /* These actions take a descriptor. */
    PG_FILE_LIST,
    PG_FILE_READ,
    PG_FILE_WRITE,
    PG_FILE_MAP,

    /* These actions take neither a path nor a descriptor. */
    PG_FILE_LEAVE, /* This precedes a PG_FILE_ENTER, while the old folder can still be known. */
    PG_FILE_NEW_ROOT,
    PG_FILE_IO_URING,

    /*
     * These actions give a socket's descriptor in the step's `inode`. The `offset` of a bind holds
     * the first 8 bytes of its struct sockaddr.
     */
    PG_FILE_BIND,
    PG_FILE_LISTEN,
} PgFileAction;

enum {
    PG_FILE_NO_FOLLOW = 1 << 0, /* The call does not follow a link at the end of the path. */
    PG_FILE_INDIRECT = 1 << 1,  /* The `extra` argument points to a 64-bit value, or is NULL. */
    PG_FILE_CREAT = 1 << 2,     /* The call opens with the flags that creat() implies. */
    /*
     * The path lies in a struct sockaddr_un, whose length is the third argument. The path need not
     * end in a zero byte, so the step's `size_bytes` gives the most that it may have.
     */
    PG_FILE_IN_ADDRESS = 1 << 3,
};

/* `fd`, `path` and `extra` each name an argument of the call, counted from 1. 0 means none. */
typedef struct {
    uint8_t action; /* PgFileAction */
    uint8_t fd;
    uint8_t path;
    uint8_t extra; /* the flags, or the offset of a read */
    uint8_t traits;
} PgFileOperand;

typedef struct {
    PgFileOperand operands[2];
} PgFileCall;

/*
 * One step of a call. Three strings go with it: the folder, the path as the program gave it, and
 * the path that an open led to.
 */
typedef struct {
    uint64_t device; /* With `inode`, this tells regular files apart. Any encoding will do. */
    uint64_t inode;
    uint64_t offset;
    uint64_t size_bytes;
    uint32_t flags; /* the flags of an open */
    uint16_t error;
    uint8_t action; /* PgFileAction */
    uint8_t follows : 1;
    uint8_t created : 1; /* This is set if an open created the file. */
} PgFileStep;

/* clang-format off */
#define PG_ON(action, fd, path, extra, traits) {PG_FILE_##action, fd, path, extra, traits}
#define PG_PATH(action) PG_ON(action, 0, 1, 0, 0)
#define PG_NAME(action, fd, path) PG_ON(action, fd, path, 0, PG_FILE_NO_FOLLOW)
#define PG_FD(action, fd) PG_ON(action, fd, 0, 0, 0)
#define PG_SOCKET_FILE PG_ON(CREATE, 0, 2, 2, PG_FILE_INDIRECT | PG_FILE_IN_ADDRESS)
#define PG_ADDRESS PG_ON(BIND, 0, 0, 2, PG_FILE_INDIRECT)
#define PG_FROM(fd, offset) PG_ON(READ, fd, 0, offset, PG_FILE_INDIRECT)

/* BOTH(number on x86-64, number on i386, operands), and I386(number, operands). */
#define PG_FILE_CALLS(BOTH, I386)                                                                  \
    BOTH(2, 5, PG_ON(OPEN, 0, 1, 2, 0))                        /* open */                          \
    BOTH(85, 8, PG_ON(OPEN, 0, 1, 0, PG_FILE_CREAT))           /* creat */                         \
    BOTH(257, 295, PG_ON(OPEN, 1, 2, 3, 0))                    /* openat */                        \
    BOTH(437, 437, PG_ON(OPEN, 1, 2, 3, PG_FILE_INDIRECT))     /* openat2 */                       \
    BOTH(4, 106, PG_PATH(STAT))                                /* stat */                          \
    I386(195, PG_PATH(STAT))                                   /* stat64 */                        \
    BOTH(6, 107, PG_NAME(STAT, 0, 1))                          /* lstat */                         \
    I386(196, PG_NAME(STAT, 0, 1))                             /* lstat64 */                       \
    BOTH(262, 300, PG_ON(STAT, 1, 2, 4, 0))                    /* fstatat */                       \
    BOTH(332, 383, PG_ON(STAT, 1, 2, 3, 0))                    /* statx */                         \
    BOTH(21, 33, PG_PATH(STAT))                                /* access */                        \
    BOTH(269, 307, PG_ON(STAT, 1, 2, 0, 0))                    /* faccessat */                     \
    BOTH(439, 439, PG_ON(STAT, 1, 2, 4, 0))                    /* faccessat2 */                    \
    BOTH(137, 99, PG_PATH(STAT))                               /* statfs */                        \
    I386(268, PG_PATH(STAT))                                   /* statfs64 */                      \
    BOTH(191, 229, PG_PATH(STAT))                              /* getxattr */                      \
    BOTH(192, 230, PG_NAME(STAT, 0, 1))                        /* lgetxattr */                     \
    BOTH(194, 232, PG_PATH(STAT))                              /* listxattr */                     \
    BOTH(195, 233, PG_NAME(STAT, 0, 1))                        /* llistxattr */                    \
    BOTH(464, 464, PG_ON(STAT, 1, 2, 3, 0))                    /* getxattrat */                    \
    BOTH(465, 465, PG_ON(STAT, 1, 2, 3, 0))                    /* listxattrat */                   \
    BOTH(254, 292, PG_ON(STAT, 0, 2, 0, 0))                    /* inotify_add_watch */             \
    BOTH(89, 85, PG_NAME(READ_LINK, 0, 1))                     /* readlink */                      \
    BOTH(267, 305, PG_NAME(READ_LINK, 1, 2))                   /* readlinkat */                    \
    BOTH(76, 92, PG_PATH(ALTER))                               /* truncate */                      \
    I386(193, PG_PATH(ALTER))                                  /* truncate64 */                    \
    BOTH(90, 15, PG_PATH(ALTER))                               /* chmod */                         \
    BOTH(268, 306, PG_ON(ALTER, 1, 2, 0, 0))                   /* fchmodat */                      \
    BOTH(452, 452, PG_ON(ALTER, 1, 2, 4, 0))                   /* fchmodat2 */                     \
    BOTH(92, 212, PG_PATH(ALTER))                              /* chown */                         \
    BOTH(94, 198, PG_NAME(ALTER, 0, 1))                        /* lchown */                        \
    BOTH(260, 298, PG_ON(ALTER, 1, 2, 5, 0))                   /* fchownat */                      \
    BOTH(132, 30, PG_PATH(ALTER))                              /* utime */                         \
    BOTH(235, 271, PG_PATH(ALTER))                             /* utimes */                        \
    BOTH(261, 299, PG_ON(ALTER, 1, 2, 0, 0))                   /* futimesat */                     \
    BOTH(280, 320, PG_ON(ALTER, 1, 2, 4, 0))                   /* utimensat */                     \
    I386(412, PG_ON(ALTER, 1, 2, 4, 0))                        /* utimensat_time64 */              \
    BOTH(188, 226, PG_PATH(ALTER))                             /* setxattr */                      \
    BOTH(189, 227, PG_NAME(ALTER, 0, 1))                       /* lsetxattr */                     \
    BOTH(59, 11, PG_PATH(EXECUTE))                             /* execve */                        \
    BOTH(322, 358, PG_ON(EXECUTE, 1, 2, 5, 0))                 /* execveat */                      \
    BOTH(80, 12, PG_PATH(ENTER))                               /* chdir */                         \
    BOTH(83, 39, PG_NAME(CREATE, 0, 1))                        /* mkdir */                         \
    BOTH(258, 296, PG_NAME(CREATE, 1, 2))                      /* mkdirat */                       \
    BOTH(133, 14, PG_NAME(CREATE, 0, 1))                       /* mknod */                         \
    BOTH(259, 297, PG_NAME(CREATE, 1, 2))                      /* mknodat */                       \
    BOTH(87, 10, PG_NAME(REMOVE, 0, 1))                        /* unlink */                        \
    BOTH(84, 40, PG_NAME(REMOVE, 0, 1))                        /* rmdir */                         \
    BOTH(263, 301, PG_NAME(REMOVE, 1, 2))                      /* unlinkat */                      \
    BOTH(82, 38, PG_NAME(MOVE, 0, 1), PG_NAME(CREATE, 0, 2))   /* rename */                        \
    BOTH(264, 302, PG_NAME(MOVE, 1, 2), PG_NAME(CREATE, 3, 4)) /* renameat */                      \
    BOTH(316, 353, PG_NAME(MOVE, 1, 2), PG_NAME(CREATE, 3, 4)) /* renameat2 */                     \
    BOTH(86, 9, PG_NAME(HARD_LINK, 0, 1), PG_NAME(CREATE, 0, 2))         /* link */                \
    BOTH(265, 303, PG_ON(HARD_LINK, 1, 2, 5, PG_FILE_NO_FOLLOW), PG_NAME(CREATE, 3, 4))            \
    BOTH(88, 83, PG_PATH(LINK_TEXT), PG_NAME(CREATE, 0, 2))    /* symlink */                       \
    BOTH(266, 304, PG_PATH(LINK_TEXT), PG_NAME(CREATE, 2, 3))  /* symlinkat */                     \
    BOTH(78, 141, PG_FD(LIST, 1))                              /* getdents */                      \
    BOTH(217, 220, PG_FD(LIST, 1))                             /* getdents64 */                    \
    BOTH(0, 3, PG_FD(READ, 1))                                 /* read */                          \
    BOTH(19, 145, PG_FD(READ, 1))                              /* readv */                         \
    BOTH(17, 180, PG_ON(READ, 1, 0, 4, 0))                     /* pread64 */                       \
    BOTH(295, 333, PG_ON(READ, 1, 0, 4, 0))                    /* preadv */                        \
    BOTH(327, 378, PG_ON(READ, 1, 0, 4, 0))                    /* preadv2 */                       \
    BOTH(1, 4, PG_FD(WRITE, 1))                                /* write */                         \
    BOTH(20, 146, PG_FD(WRITE, 1))                             /* writev */                        \
    BOTH(18, 181, PG_FD(WRITE, 1))                             /* pwrite64 */                      \
    BOTH(296, 334, PG_FD(WRITE, 1))                            /* pwritev */                       \
    BOTH(328, 379, PG_FD(WRITE, 1))                            /* pwritev2 */                      \
    BOTH(40, 239, PG_FROM(2, 3), PG_FD(WRITE, 1))              /* sendfile64 */                    \
    I386(187, PG_FD(READ, 2), PG_FD(WRITE, 1))                 /* sendfile */                      \
    BOTH(275, 313, PG_FROM(1, 2), PG_FD(WRITE, 3))             /* splice */                        \
    BOTH(326, 377, PG_FROM(1, 2), PG_FD(WRITE, 3))             /* copy_file_range */               \
    BOTH(9, 192, PG_ON(MAP, 5, 0, 4, 0))                       /* mmap */                          \
    BOTH(49, 361, PG_SOCKET_FILE, PG_ADDRESS)                  /* bind */                          \
    BOTH(50, 363, PG_FD(LISTEN, 0))                            /* listen */                        \
    BOTH(161, 61, PG_FD(NEW_ROOT, 0))                          /* chroot */                        \
    BOTH(155, 217, PG_FD(NEW_ROOT, 0))                         /* pivot_root */                    \
    BOTH(165, 21, PG_FD(NEW_ROOT, 0))                          /* mount */                         \
    BOTH(429, 429, PG_FD(NEW_ROOT, 0))                         /* move_mount */                    \
    BOTH(308, 346, PG_FD(NEW_ROOT, 0))                         /* setns */                         \
    BOTH(425, 425, PG_FD(IO_URING, 0))                         /* io_uring_setup */

#define PG_CALL_64(wide, narrow, ...) [0][wide] = {{__VA_ARGS__}},
#define PG_CALL_32(narrow, ...) [1][narrow] = {{__VA_ARGS__}},
#define PG_CALL_BOTH(wide, narrow, ...)                                                            \
    PG_CALL_64(wide, narrow, __VA_ARGS__) PG_CALL_32(narrow, __VA_ARGS__)
/* clang-format on */

/* Returns the table's entry for a system call, or NULL if the call uses no file. */
static inline __attribute__((always_inline)) const PgFileCall *pg_file_call(uint64_t number,
                                                                            bool is_32_bit)
{
    static const PgFileCall calls[2][PG_FILE_CALL_LIMIT] = {
        PG_FILE_CALLS(PG_CALL_BOTH, PG_CALL_32)};
    if (number >= PG_FILE_CALL_LIMIT)
        return 0;
    const PgFileCall *call = is_32_bit ? &calls[1][number] : &calls[0][number];
    return call->operands[0].action ? call : 0;
}

/* A call under way, or one that has returned. */
typedef struct {
    uint64_t arguments[8]; /* The arguments start at index 1. Unused elements are 0. */
    int64_t result;        /* The call's result, or minus the errno if it failed. */
    bool is_32_bit;
} PgFileArguments;

#define PG_FILE_ARGUMENT(call, number) ((call)->arguments[(number)&7])
#define PG_FILE_AT_POSITION UINT64_MAX

static inline int pg_file_fd(const PgFileOperand *operand, const PgFileArguments *call)
{
    return operand->fd ? (int)PG_FILE_ARGUMENT(call, operand->fd) : PG_FILE_CWD;
}

#define PG_ADDRESS_FAMILY_BYTES 2

/* Returns where the operand's path lies in the memory of the caller. */
static inline uint64_t pg_file_path_address(const PgFileOperand *operand,
                                            const PgFileArguments *call)
{
    return PG_FILE_ARGUMENT(call, operand->path) +
           (operand->traits & PG_FILE_IN_ADDRESS ? PG_ADDRESS_FAMILY_BYTES : 0);
}

/* Returns TRUE for EINTR, EBADF, EFAULT, ENOSYS and a restart, which say nothing of any file. */
static inline bool pg_file_error_is_idle(int64_t error)
{
    return error == 4 || error == 9 || error == 14 || error == 38 || error >= 512;
}

/*
 * Fills in the parts of `step` that follow from the arguments alone. Returns false if there is
 * nothing to report. `extra` is the value of the operand's extra argument, or with
 * PG_FILE_INDIRECT, the value that it points to. If the step's offset is PG_FILE_AT_POSITION, the
 * recorder must replace it with the descriptor's position, less `size_bytes`.
 */
static inline __attribute__((always_inline)) bool pg_file_step_init(PgFileStep *step,
                                                                    const PgFileOperand *operand,
                                                                    const PgFileArguments *call,
                                                                    uint64_t extra)
{
    const uint64_t map_anonymous = 0x20;
    uint8_t action = operand->action;
    int64_t error = call->result < 0 ? -call->result : 0;
    *step = (PgFileStep){.action = action, .error = error};
    if (action == PG_FILE_OPEN) {
        step->flags = operand->traits & PG_FILE_CREAT ? PG_OPEN_CREATE | PG_OPEN_TRUNCATE : extra;
        step->follows = !(step->flags & PG_OPEN_NO_FOLLOW) &&
                        !(step->flags & PG_OPEN_CREATE && step->flags & PG_OPEN_EXCLUSIVE);
    } else if (operand->traits & PG_FILE_IN_ADDRESS) {
        const uint16_t af_unix = 1;
        step->size_bytes = call->arguments[3] - PG_ADDRESS_FAMILY_BYTES;
        /* The name of an abstract socket begins with a zero byte, and makes no file. */
        if ((uint16_t)extra != af_unix || !(uint8_t)(extra >> 16) || (int32_t)step->size_bytes <= 0)
            return false;
    } else if (action >= PG_FILE_BIND) {
        step->inode = (uint32_t)call->arguments[1];
        step->offset = extra;
        return !error;
    } else if (action < PG_FILE_LIST) {
        step->follows = operand->traits & PG_FILE_NO_FOLLOW ? !!(extra & PG_AT_FOLLOW)
                                                            : !(extra & PG_AT_NO_FOLLOW);
    } else if (action == PG_FILE_MAP) {
        return !error && !(extra & map_anonymous);
    } else if (action > PG_FILE_MAP) {
        return !error;
    } else {
        step->size_bytes = call->result;
        if (operand->traits & PG_FILE_INDIRECT)
            step->offset = PG_FILE_ARGUMENT(call, operand->extra) ? extra - step->size_bytes
                                                                  : PG_FILE_AT_POSITION;
        else if (operand->extra)
            step->offset =
                extra | (call->is_32_bit ? PG_FILE_ARGUMENT(call, operand->extra + 1) << 32 : 0);
        else if (action == PG_FILE_READ)
            step->offset = PG_FILE_AT_POSITION;
        return call->result > 0;
    }
    return action && !pg_file_error_is_idle(error) && PG_FILE_ARGUMENT(call, operand->path);
}
