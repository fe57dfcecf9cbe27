/* Folded stacks, as flame graphs are made from: "program;outer;inner COUNT", sorted. */
#pragma once

#include <stdio.h>

#include "lib/analysis/samples/samples.h"

void pg_folded_write(FILE *out, const PgSamples *samples, PgMeasure measure);
