/*
 * The mappings that a fork hands down, as they were at that moment. A bequest never changes, so all
 * children share it, and it shares with its parent's earlier bequest what has stayed the same.
 */
#pragma once

#include "lib/symbols/address_space.h"

typedef struct PgBequest PgBequest;

/*
 * Copies `mappings`, which are in order of address and do not overlap. `earlier` may be NULL. Adds
 * the memory that it does not share to `*used_bytes`.
 */
PgBequest *pg_bequest_new(const PgMapping *mappings, guint count, const PgBequest *earlier,
                          uint64_t *used_bytes);
PgBequest *pg_bequest_ref(PgBequest *bequest);
void pg_bequest_unref(PgBequest *bequest);

guint pg_bequest_count(const PgBequest *bequest);
const PgMapping *pg_bequest_at(const PgBequest *bequest, guint index);

/* The index of the first mapping that ends after `address`; their count if there is none. */
guint pg_bequest_find(const PgBequest *bequest, uint64_t address);
