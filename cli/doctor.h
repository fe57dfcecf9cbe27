/* The checks of `pagein doctor`. Each appends its findings to `rows`, and changes nothing. */
#pragma once

#include "stream/address.h"
#include "stream/source.h"
#include "table.h"

typedef enum {
    DOCTOR_OK,
    DOCTOR_WARNING, /* something that the user may not need is missing */
    DOCTOR_FAILED,  /* something that is installed, or was asked for, does not work */
} DoctorStatus;

/* Appends a row of "check", "status", "finding" and "fix". Only DOCTOR_OK has a NULL `fix`. */
void doctor_note(json_t *rows, const char *check, DoctorStatus status, const char *fix,
                 const char *format, ...) G_GNUC_PRINTF(5, 6);

/*
 * Runs a program with no input, and says whether it
 * succeeded. `text` gets what it printed on both outputs, or why it could not start.
 */
gboolean doctor_run(const char *const *argv, char **text);

void doctor_check_valgrind(json_t *rows);
void doctor_check_kernel(json_t *rows);
void doctor_check_huge_pages(json_t *rows);
void doctor_check_keys(json_t *rows, const PgSourceOptions *connection);

/* `is_needed`: the user named it, so its absence is a failure. */
void doctor_check_collector(json_t *rows, const PgAddress *address, gboolean is_needed,
                            const PgSourceOptions *connection);
