/* Prints the answers of lib/clickhouse/fleet_query.h. docs/guides/fleet.md lists their fields. */
#pragma once

#include "lib/clickhouse/fleet_query.h"

/* Prints the answer on standard output, and says on standard error what the answer lacks. */
void fleet_report(const FleetQuestion *question, const FleetAnswer *answer, gboolean json);
