/* What `pagein huge run` tells the library, through the environment. */
#pragma once

#include <sys/mman.h>

/* This came with Linux 6.1, after the headers that the project must build with. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define HUGE_LIBRARY "libpagein-huge.so"

/* This variable holds any of the words below, with commas between them. */
#define HUGE_OPTIONS_VARIABLE "PAGEIN_HUGE"
#define HUGE_OPTION_POOL "pool"
#define HUGE_OPTION_TEXT "text"
#define HUGE_OPTION_ANON "anon"
#define HUGE_OPTION_SHARED "shared"
#define HUGE_OPTION_UNADVISED "unadvised" /* in this mode, glibc does not ask for huge pages */

/*
 * This variable holds the pid of the process that runs the user's own command. That process prints
 * more messages than its children do.
 */
#define HUGE_FIRST_PID_VARIABLE "PAGEIN_HUGE_PID"

/*
 * This variable holds "PID DEVICE INODE". The device and the inode identify the file that messages
 * are for. The pid is that of a process that had the file as its stderr.
 */
#define HUGE_STDERR_VARIABLE "PAGEIN_HUGE_STDERR"

/*
 * This variable names an abstract socket. A process that connects to it is measured, and then the
 * connection is closed.
 */
#define HUGE_WATCHER_VARIABLE "PAGEIN_HUGE_WATCHER"
