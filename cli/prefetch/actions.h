/* The actions of `pagein prefetch`, each a command named "prefetch ACTION". */
#pragma once

#include "cli/command.h"

extern const CliCommand cli_prefetch_make;
extern const CliCommand cli_prefetch_run;
