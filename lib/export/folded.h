/*
 * Writes the folded stacks that flame graphs are made from: sorted lines of the form
 * "program;outer;inner COUNT".
 */
#pragma once

#include <stdio.h>

#include "lib/export/profile.h"

void pg_folded_write(FILE *out, const PgProfile *profile, PgSampleType type, gboolean with_causes);
