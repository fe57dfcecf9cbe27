/* Whether a program can safely take 2 MiB pages from the kernel's reserved pool. */
#pragma once

#define CLI_POOL_HINT "sysctl vm.nr_hugepages=N"

/* A new sentence that says why it cannot, and the way out; or NULL if it can. */
char *cli_pool_obstacle(void);
