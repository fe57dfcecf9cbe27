/* What this machine offers in huge pages. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    CLI_THP_OFF,
    CLI_THP_MADVISE,
    CLI_THP_ALWAYS
} CliThpMode;

/* For this process and its children. If they are off, `*reason` says why, and the way out. */
CliThpMode cli_thp_mode(const char **reason);

/* The pool's 2 MiB pages that a new mapping could have now. */
uint64_t cli_pool_available_pages(void);

#define CLI_POOL_HINT "sysctl vm.nr_hugepages=N"
