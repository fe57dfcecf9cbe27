/*
 * VEX is told to update every register after every instruction, or it would delete loads whose
 * result is not used before the tool could see them. This takes back what that costs.
 */
#pragma once

#include "agent/tool/private.h"

#include <pub_tool_tooliface.h>

/* Removes the register updates that no later instruction, fault or exit could show. */
void pg_trim_updates(IRSB *block);
