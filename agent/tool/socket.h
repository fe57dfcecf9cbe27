/*
 * The few socket calls that the tool needs, without a libc. pg_socket_pair() and pg_socket_send()
 * return minus the error on failure.
 */
#pragma once

#include "agent/tool/private.h"

#define PG_CLOEXEC 02000000

Word pg_socket_pair(Int ends[2]);

/* Sends a one-byte signal, with up to two descriptors. Never blocks, and raises no SIGPIPE. */
Word pg_socket_send(Int socket, HChar signal, const Int *fds, Int fd_count);

/* Waits for poll events, and returns those that came. Returns 0 on a timeout or a failure. */
Word pg_socket_poll(Int socket, Short events, Int timeout_ms);

void pg_keep_across_exec(Int fd);
