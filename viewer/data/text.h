/* Numbers and names as the window shows them. Each returns a new, printable UTF-8 string. */
#pragma once

#include "viewer/data/session.h"

char *text_rounded(double number); /* This is a rate, such as "1.2 M". */
char *text_basename(const char *path);

/* The rest need the lock. */
char *text_time(const Session *session, uint64_t time_ns); /* since the start: 1.234567 s */
char *text_range(const Session *session); /* the whole run, or 20 ms from 1.500000 s */
char *text_process(const Session *session, uint32_t space); /* gzip 412 */

/* "the whole run", or "this part of the run" if that is all there is to show; not a new string. */
const char *text_whole(const Session *session);

/* What lay at an address when an event happened: a file's last name, or [heap] and its like. */
char *text_mapping(const Session *session, const Event *event, uint64_t address);

/* The function there, or else the place in a file, or else the address. */
char *text_code(const Session *session, const Event *event, uint64_t ip);

/* "first touch", "major fault", "swap-out" and so on; not a new string. */
const char *text_kind(const Session *session, Pagein__Kind kind);
