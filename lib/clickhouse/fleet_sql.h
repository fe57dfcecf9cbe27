/*
 * Writes the SQL statements behind fleet_query.h. Each function returns a new string. `suffix` is
 * the ending of the tables' names, from pg_clickhouse_find_tables(). A `label` is a further pattern
 * that the runs must match, or NULL. A "copy" is what one collector has stored of a run.
 */
#pragma once

#include "lib/clickhouse/fleet_query.h"

/* Selects one row, with the numbers of runs, hosts and lost events, and then the sums. */
char *fleet_sql_total(const FleetQuestion *question, const char *suffix, const char *label);

/*
 * Selects the largest rows by the question's measure. Each has a key, a name, an object and the
 * sums. The key is a hash, which is faster to group by than the name.
 */
char *fleet_sql_top(const FleetQuestion *question, const char *suffix);

/*
 * Selects the rows that differ most between two labels. Each has a key, a name, an object and the
 * sum for each label. The sums are divided by `divisors` only to choose and order the rows.
 */
char *fleet_sql_difference(const FleetQuestion *question, const char *suffix,
                           const uint64_t divisors[2]);

/*
 * Selects a row for each of `keys`, which are numbers between commas. A row has the key, its number
 * of runs, and the copy of the run that contributes most to it.
 */
char *fleet_sql_leaders(const FleetQuestion *question, const char *suffix, const char *label,
                        const char *keys);

/*
 * Selects a row for each of `copies`, which are numbers between commas. A row has the copy, and its
 * run's source, host, label, command and start.
 */
char *fleet_sql_runs(const char *suffix, const char *copies);

/* Selects the number of inserts that are void. */
char *fleet_sql_voids(const char *suffix);

/* Selects the number of spare copies, which answers leave out since their runs have longer ones. */
char *fleet_sql_spares(const char *suffix);

/*
 * Selects the number of runs that have a spare copy within the question's scope, and whose longest
 * copy lacks events.
 */
char *fleet_sql_split_runs(const FleetQuestion *question, const char *suffix, const char *label);
