/* Makes an exec work under Valgrind wherever it works without, and follows it where it can. */
#pragma once

#include "agent/tool/private.h"

typedef enum {
    PG_NO_EXEC,
    PG_UNTRACED_EXEC,
    PG_TRACED_EXEC
} PgExec;

void pg_exec_before_syscall(UInt number, const UWord *arguments);
void pg_exec_after_syscall(void);

/*
 * Returns the kind of exec that is under way. There is at most one, since Valgrind keeps its lock
 * from the system call to the point of no return.
 */
PgExec pg_exec_under_way(void);

/*
 * Prepares the next image's options, or records why the next image is not traced. Call it when an
 * exec has reached the point of no return.
 */
void pg_exec_commit(void);

/* Corrects the path and the arguments that Valgrind is about to give the kernel. */
void pg_exec_correct(const HChar **path, const HChar **arguments);
