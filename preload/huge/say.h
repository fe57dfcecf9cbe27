/*
 * Writes messages to the stderr that `pagein huge run` was given. A program's own descriptor 2 may
 * by now be a data file, or a pipe that its parent parses. These functions are safe to call between
 * vfork() and exec.
 */
#pragma once

/* Reads from the environment where messages go. Call it before the program can change that. */
void say_start(void);

/* Prints "pagein: PROGRAM: message", unless that stderr is out of reach. Keeps errno. */
void say(const char *program, const char *format, ...) __attribute__((format(printf, 2, 3)));
