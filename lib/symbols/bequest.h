/*
 * A bequest holds the mappings that a fork hands down, as they were at that moment. It never
 * changes, so all children share it. It also shares, with the parent's earlier bequest, the
 * mappings that have stayed the same.
 */
#pragma once

#include "lib/symbols/address_space.h"

typedef struct PgBequest PgBequest;

/*
 * Returns a new bequest with a copy of `mappings`, which must be in order of address and must not
 * overlap. It shares what it can with `earlier`, which may be NULL. The memory that it does not
 * share is added to `*used_bytes`.
 */
PgBequest *pg_bequest_new(const PgMapping *mappings, guint count, const PgBequest *earlier,
                          uint64_t *used_bytes);
PgBequest *pg_bequest_ref(PgBequest *bequest);
void pg_bequest_unref(PgBequest *bequest);

guint pg_bequest_count(const PgBequest *bequest);
const PgMapping *pg_bequest_at(const PgBequest *bequest, guint index);

/* Returns the index of the first mapping that ends after `address`, or their count if none does. */
guint pg_bequest_find(const PgBequest *bequest, uint64_t address);
