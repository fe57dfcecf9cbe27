/* The statements behind fleet_query.h. Each is a new string; `suffix` is that of the tables. */
#pragma once

#include "lib/clickhouse/fleet_query.h"

/* One row: runs, hosts, lost events, and the sums. `label` may be NULL. */
char *fleet_sql_total(const FleetQuestion *question, const char *suffix, const char *label);

/* Rows of: key, name, object, and the sums. The key is a hash, which is faster to group by. */
char *fleet_sql_top(const FleetQuestion *question, const char *suffix);

/* Rows of: key, name, object, and each label's sum. The divisors serve only the order. */
char *fleet_sql_difference(const FleetQuestion *question, const char *suffix,
                           const uint64_t divisors[2]);

/* Rows of: key, runs, and the copy of the run that has most. `keys` is a list of numbers. */
char *fleet_sql_leaders(const FleetQuestion *question, const char *suffix, const char *label,
                        const char *keys);

/* Rows of: copy, source, host, label, command, start. `copies` is a list of numbers. */
char *fleet_sql_runs(const char *suffix, const char *copies);

/* One row: how many inserts are void. */
char *fleet_sql_voids(const char *suffix);

/* The number of copies that are left out, because their runs have longer ones. */
char *fleet_sql_spares(const char *suffix);

/* The number of runs that have such a copy within the question, while the longest lacks events. */
char *fleet_sql_split_runs(const FleetQuestion *question, const char *suffix, const char *label);
