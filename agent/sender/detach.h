/* Keeps the sender out of the traced program's way, and alive for as long as the program runs. */
#pragma once

#include "agent/sender/options.h"

/*
 * Makes Valgrind's log the sender's stderr, and returns the program's other descriptors. An output
 * may be one of them, as /dev/stdout is, so they stay open until sender_close_inherited(), which
 * also frees the array.
 */
GArray *sender_detach(const SenderOptions *options);
void sender_close_inherited(GArray *fds);

/*
 * Closes the sender's copy of Valgrind's log if that is a pipe or a socket, whose reader may be
 * waiting for its end. Under `pagein record` this does nothing.
 */
void sender_release_log(const SenderOptions *options);
