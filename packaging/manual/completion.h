/* Writes a program's completion script for each shell. Each function returns a new string. */
#pragma once

#include "packaging/manual/help.h"

/* `engine` is the text of completion.bash, which reads the tables that are written after it. */
char *completion_for_bash(const Help *help, const char *engine);

char *completion_for_zsh(const Help *help);
