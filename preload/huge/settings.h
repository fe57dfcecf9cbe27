/* What `pagein huge run` tells the library, through the environment. */
#pragma once

#include <sys/mman.h>

/* This came with Linux 6.1, after the headers that the project must build with. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define HUGE_LIBRARY "libpagein-huge.so"

/* Any of the words below, with commas between them. */
#define HUGE_OPTIONS_VARIABLE "PAGEIN_HUGE"
#define HUGE_OPTION_POOL "pool"
#define HUGE_OPTION_TEXT "text"
#define HUGE_OPTION_ANON "anon"
#define HUGE_OPTION_SHARED "shared"
#define HUGE_OPTION_UNADVISED "unadvised" /* in this mode, glibc does not ask for huge pages */

/* The process that runs the user's own command, which is told more than its children. */
#define HUGE_FIRST_PID_VARIABLE "PAGEIN_HUGE_PID"

/* "PID DEVICE INODE": the stderr that messages are for, and a process that had it as such. */
#define HUGE_STDERR_VARIABLE "PAGEIN_HUGE_STDERR"

/* An abstract socket. Whoever connects is measured, and then the connection is closed. */
#define HUGE_WATCHER_VARIABLE "PAGEIN_HUGE_WATCHER"
