/* The answers of fleet_query.h, for people. */
#pragma once

#include "fleet_query.h"

void fleet_print(const FleetQuestion *question, const json_t *answer);

/* Says on stderr what the answer lacks. */
void fleet_say_losses(const json_t *answer);
