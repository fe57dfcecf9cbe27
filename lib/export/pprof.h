/* A gzipped pprof profile with each measure that the run has, labelled by process and mapping. */
#pragma once

#include <stdio.h>

#include "lib/analysis/samples/samples.h"

/* Writes the profile to `out`. `shown` is the measure that a reader shows first. */
void pg_pprof_write(FILE *out, const PgSamples *samples, PgMeasure shown);
