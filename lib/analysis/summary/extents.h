/* The views that measure memory: processes, files, mappings and code pages. */
#pragma once

#include "lib/analysis/summary/gather.h"

void pg_gather_processes(PgGather *gather);
void pg_gather_files(PgGather *gather);
void pg_gather_mappings(PgGather *gather);
void pg_gather_code_pages(PgGather *gather);
