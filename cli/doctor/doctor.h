/* The checks of `pagein doctor`. Each adds its findings to the report, and changes nothing. */
#pragma once

#include "lib/net/address.h"
#include "lib/recording/source.h"
#include "lib/report/document.h"

typedef enum {
    DOCTOR_OK,
    DOCTOR_WARNING, /* Something that the user may not need is missing. */
    DOCTOR_FAILED,  /* Something that is installed, or was asked for, does not work. */
} DoctorStatus;

typedef struct {
    PgDocument *document;
    gboolean has_failed;
} Doctor;

/* Adds a finding to the report. `fix` says what to do about it, and is NULL only for DOCTOR_OK. */
void doctor_add(Doctor *doctor, const char *check, DoctorStatus status, const char *fix,
                const char *format, ...) G_GNUC_PRINTF(5, 6);

/*
 * Runs a program with no input, and returns whether it succeeded. `text` gets a new string with all
 * that the program printed on both outputs. If the program failed and printed nothing, the string
 * gives the cause instead.
 */
gboolean doctor_run(const char *const *argv, char **text);

void doctor_check_valgrind(Doctor *doctor);
void doctor_check_kernel(Doctor *doctor);
void doctor_check_huge_pages(Doctor *doctor);
void doctor_check_keys(Doctor *doctor, const PgSourceOptions *connection);

/* Tries the collector. With `is_needed`, the user named it, so its absence is a failure. */
void doctor_check_collector(Doctor *doctor, const PgAddress *address, gboolean is_needed,
                            const PgSourceOptions *connection);
