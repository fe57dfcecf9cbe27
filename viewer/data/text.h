/*
 * Numbers and names as the window shows them. Each function returns a new, printable UTF-8 string,
 * unless its comment says otherwise.
 */
#pragma once

#include "viewer/data/session.h"

char *text_rounded(double number); /* Rounds a rate or a count, as in "1.2 M". */

/* For all the functions below, the caller must hold the session's lock. */

/* Gives the time since the run's origin, as in "1.234567 s", or in a long run "03:00:01.234567". */
char *text_time(const Session *session, uint64_t time_ns);
/* Does the same, but in a long run it gives the day too, as in "2030-05-17 03:00:01". */
char *text_date(const Session *session, uint64_t time_ns);
/* Describes the chosen range, as in "20 ms from 1.500000 s" or "the whole run". */
char *text_range(const Session *session);
/* Gives a process's name and pid, as in "gzip 412". */
char *text_process(const Session *session, uint32_t space);

/* Returns the constant "the whole run", or "this part of the run" if only a part is held. */
const char *text_whole(const Session *session);

/* Names what lay at an address when an event happened: a file's base name, or [heap] and so on. */
char *text_mapping(const Session *session, const Event *event, uint64_t address);

/* Names the function at `ip`. Failing that, it gives the place in a file, or else the address. */
char *text_code(const Session *session, const Event *event, uint64_t ip);

/* Returns a frame's label. An interpreter's frame has its place too, as in "load (app.py:12)". */
char *text_frame(const PgStackFrame *frame);

/* Returns a constant such as "first touch", "major fault" or "swap-out". */
const char *text_kind(const Session *session, Pagein__Kind kind);

/* Returns the constant "fault" or "first touch", whichever the run counts. */
const char *text_page_in(const Session *session);
