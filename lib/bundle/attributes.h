/* The extended attributes of a bundle's entries, among which are capabilities and ACLs. */
#pragma once

#include <glib.h>

struct archive_entry;

typedef struct {
    char *name;
    GBytes *value;
} PgAttribute;

/*
 * A new array of the PgAttribute at `path`, in the order of their names; NULL if there are none. A
 * link is not followed. Those that mean something only on this host, such as its labels for
 * SELinux, are skipped. The names of those that cannot be read, or may be private, are appended to
 * `left_out`.
 */
GPtrArray *pg_attributes_read(const char *path, GString *left_out);

/* Either may be NULL. */
gboolean pg_attributes_equal(const GPtrArray *one, const GPtrArray *other);

/* Appends to `lost` the name of each of `attributes` that the file at `path` does not have. */
void pg_attributes_find_lost(const GPtrArray *attributes, const char *path, GString *lost);

/* Call it after the header's mode is set. libarchive must be loaded. */
void pg_attributes_add_to_header(const GPtrArray *attributes, struct archive_entry *header);

/* Appends an item to a list whose items are parted by commas. */
void pg_list_append(GString *list, const char *item);
