/*
 * A gzipped pprof profile with each sample type that the run has, labelled by process and mapping.
 */
#pragma once

#include <stdio.h>

#include "lib/export/profile.h"

/* Writes the profile to `out`. `shown` is the type that a reader shows first. */
void pg_pprof_write(FILE *out, const PgProfile *source, PgSampleType shown);
