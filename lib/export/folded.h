/*
 * Writes the folded stacks that flame graphs are made from: sorted lines of the form
 * "program;outer;inner COUNT".
 */
#pragma once

#include <stdio.h>

#include "lib/analysis/samples/samples.h"

void pg_folded_write(FILE *out, const PgSamples *samples, PgMeasure measure, gboolean with_causes);
