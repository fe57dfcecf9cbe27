/* The extended attributes of a bundle's entries, among which are capabilities and ACLs. */
#pragma once

#include <glib.h>

struct archive_entry;

typedef struct {
    char *name;
    GBytes *value;
} PgAttribute;

/*
 * Returns a new array of the PgAttribute of the file at `path`, sorted by name, or NULL if there
 * are none. A symbolic link is not followed. Attributes that mean something only on this host, such
 * as SELinux labels, are skipped. An attribute that cannot be read, or may be private, is skipped
 * too, and is named in `left_out`.
 */
GPtrArray *pg_attributes_read(const char *path, GString *left_out);

/* Tells whether two arrays have the same attributes with the same values. Either may be NULL. */
gboolean pg_attributes_equal(const GPtrArray *one, const GPtrArray *other);

/* Appends to `lost` the name of each of `attributes` that the file at `path` does not have. */
void pg_attributes_find_lost(const GPtrArray *attributes, const char *path, GString *lost);

/*
 * Adds the attributes to an archive entry's header, whose mode must already be set. libarchive must
 * have been loaded.
 */
void pg_attributes_add_to_header(const GPtrArray *attributes, struct archive_entry *header);

/* Appends an item to a list whose items are separated by commas. */
void pg_list_append(GString *list, const char *item);
