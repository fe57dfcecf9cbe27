/* Runs a command under one of the recorders, which are programs of their own. */
#pragma once

#include "lib/recording/source.h"

typedef struct {
    char *output;
    char *host;
    char *label;
    int stack_depth;
    gint64 interval_instructions;
    char *interval; /* This is the value of --interval as it was typed, or NULL. */
    gboolean heap;
    gboolean light;
    gboolean has_stack_depth; /* The user gave --stacks, perhaps with 0. */
    gboolean data;
    gboolean calls;
    gboolean call_times; /* This implies `calls`. */
    gboolean no_symbols;
    gboolean functions; /* Record functions natively, by breakpoints. */
    gboolean files;     /* Record only the uses of files, natively. */
    gboolean no_files;
    PgSourceOptions connection;
} CliRecording;

void cli_recording_clear(CliRecording *recording);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliRecording, cli_recording_clear)

/*
 * Records the command under Valgrind, and returns once the run is saved. The result is the
 * command's status as pg_command_status() gives it. If that was 0 but the run is incomplete, the
 * result is 1.
 */
int cli_record_under_valgrind(const CliRecording *recording, GStrv command, GError **error);

/* Replaces this process with pagein-probe. It returns only if that fails. */
int cli_record_natively(const CliRecording *recording, GStrv command, GError **error);
