/* The actions of `pagein huge`, each a command named "huge ACTION". */
#pragma once

#include "cli/command.h"

extern const CliCommand cli_huge_advise;
extern const CliCommand cli_huge_run;
extern const CliCommand cli_huge_show;
