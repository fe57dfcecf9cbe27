/* Whether a program can safely take 2 MiB pages from the kernel's reserved pool. */
#pragma once

#define CLI_POOL_HINT "sysctl vm.nr_hugepages=N"

/*
 * Returns NULL if a program can safely use the pool. Otherwise it returns a new string that gives
 * the obstacle and the way out.
 */
char *cli_pool_obstacle(void);
