/* Starts a server in a copy of its bundle, runs a client against it, and stops it. */
#pragma once

#include "lib/bundle/settings.h"

/* A trial leaves these files in its folder. */
#define CLI_TRIAL_SERVER_OUTPUT "server"
#define CLI_TRIAL_CLIENT_OUTPUT "client"
#define CLI_TRIAL_RECORDING "server.pagein" /* It is absent if the server could not be traced. */

typedef struct {
    const char *client; /* Each of the two commands is for the shell. */
    const char *ready;  /* If this is NULL, the client is tried until it succeeds. */
    uint64_t timeout_s; /* The server gets this long to be ready, to answer, and to stop. */
} CliClientPlan;

typedef struct {
    CliClientPlan client;
    const char *folder;       /* Only this user may enter it. */
    const char *root;         /* the copy of the bundle */
    const char *clients_root; /* In the sandbox, this empty folder shows the copy to any user. */
    const PgImageSettings *settings;
    const char *home;
    char *const *server; /* the server's whole command */
} CliTrialPlan;

typedef enum {
    CLI_TRIAL_PASSED,
    CLI_TRIAL_NEEDS_NO_SERVER, /* The client succeeded before the server was started. */
    CLI_TRIAL_SERVER_ENDED,    /* The server ended before it was told to. */
    CLI_TRIAL_NOT_READY,
    CLI_TRIAL_CLIENT_FAILED,
    CLI_TRIAL_NOT_STOPPED,
    CLI_TRIAL_STOPPED_BADLY,
} CliTrialOutcome;

/* Each status is as pg_command_status() gives it, or this if the command did not end by itself. */
#define CLI_TRIAL_NO_STATUS G_MININT

typedef struct {
    CliTrialOutcome outcome;
    int client_status; /* the status of the latest client, or of the command that asks if it is
                          ready */
    int server_status;
} CliTrial;

/*
 * Runs a trial in the sandbox, and fills in `trial`. Returns 0 if the trial came to an outcome, 1
 * after printing why it did not, or minus the signal that interrupted it.
 */
int cli_trial_run(const CliTrialPlan *plan, CliTrial *trial);
