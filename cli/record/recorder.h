/* Runs a command under one of the recorders, which are programs of their own. */
#pragma once

#include "lib/recording/source.h"

typedef struct {
    char *output;
    char *host;
    char *label;
    int stack_depth;
    gint64 interval_instructions;
    gboolean data;
    gboolean calls;
    gboolean call_times; /* implies `calls` */
    gboolean no_symbols;
    gboolean functions; /* natively, by breakpoints */
    gboolean files;     /* only their uses, natively */
    gboolean no_files;
    PgSourceOptions connection;
} CliRecording;

void cli_recording_clear(CliRecording *recording);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliRecording, cli_recording_clear)

/*
 * Returns once the run is stored, with the command's status as pg_command_status() gives it, or 1
 * if that was 0 but the run is incomplete.
 */
int cli_record_under_valgrind(const CliRecording *recording, GStrv command, GError **error);

/* Becomes pagein-probe. Returns only on failure. */
int cli_record_natively(const CliRecording *recording, GStrv command, GError **error);
