/* What a client can ask for. Each role has a file of its name. */
#pragma once

#include "server/net/connection.h"

extern const Role ingest_role;  /* takes a run from a producer */
extern const Role feed_role;    /* gives a run to a reader */
extern const Role listing_role; /* gives the list of runs */
extern const Role removal_role; /* removes a run */
