/* Keeps the sender out of the traced program's way, and alive for as long as that is. */
#pragma once

#include "agent/sender/options.h"

/*
 * Makes Valgrind's log the sender's stderr, and returns the program's other descriptors. An output
 * may be one of them, as /dev/stdout is, so they stay open until sender_close_inherited(), which
 * also frees the array.
 */
GArray *sender_detach(const SenderOptions *options);
void sender_close_inherited(GArray *fds);

/* Lets go of the log too, if someone may be waiting for the end of it. */
void sender_release_log(const SenderOptions *options);
