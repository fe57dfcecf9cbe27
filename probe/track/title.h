/*
 * Servers such as redis, nginx and postgres write a title over their arguments. The last part of
 * the first word is then no name, and the space that is left over reads as empty arguments.
 */
#pragma once

#include <glib.h>

/*
 * If `command` is a title, this removes its padding and returns the program's name as a new string.
 * Otherwise it returns NULL. `kernel_name` is as in /proc/PID/comm, and may be NULL.
 */
char *probe_title_tidy(GStrv command, const char *kernel_name);

/* A title that changes during a recording is followed in this many of its first bytes. */
#define PROBE_TITLE_BYTES 128

/*
 * Returns a new string with the start of a command, its words between single spaces. It is the
 * same however the command was read and padded. It is empty if `command` is NULL.
 */
char *probe_title_digest(GStrv command);
