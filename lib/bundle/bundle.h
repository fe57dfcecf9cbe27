/*
 * What goes into a bundle: a footprint, shaped by the user and compared with the files as they are
 * now. Files are reached from the root through real folders only, never through a link, and a path
 * is held only if its parent is held as a folder. So no path leads out of the root or the bundle.
 */
#pragma once

#include <sys/stat.h>

#include "lib/analysis/footprint/footprint.h"

typedef enum {
    PG_FATE_PACKED,
    PG_FATE_PASSAGE, /* a folder on the way to something */
    PG_FATE_NAME,    /* a stand-in, so that its folder lists as it did */

    /* The rest are left out. */
    PG_FATE_CREATED,
    PG_FATE_FAILED,
    PG_FATE_KERNEL,
    PG_FATE_SPECIAL, /* a socket or a device */
    PG_FATE_EXCLUDED,
    PG_FATE_SECRET,
    PG_FATE_REMOVED, /* by the run */
    PG_FATE_MISSING,
    PG_FATE_UNREADABLE,
    PG_FATE_COUNT
} PgFate;

typedef enum {
    PG_UNCHANGED,
    PG_CHANGED_BY_RUN,
    PG_CHANGED_SINCE,
} PgAlteration;

/* How a name is written that the runs only saw in a listing. None passes for the real thing. */
typedef enum {
    PG_STAND_IN_NONE,   /* it is written as it is */
    PG_STAND_IN_LINK,   /* as a link that leads nowhere */
    PG_STAND_IN_FILE,   /* as a file that has no permissions, and tells root what it is */
    PG_STAND_IN_FOLDER, /* as a folder with nothing in it but a link that leads nowhere */
} PgStandIn;

typedef struct PgBundleEntry {
    char *path;
    const PgUsedPath *used; /* NULL if no run used it */
    PgFate fate;
    PgAlteration change;
    PgStandIn stand_in;
    gboolean is_included; /* by the user, perhaps with its folder */

    /* As it is packed, or else as it was recorded. */
    uint32_t mode;
    uint64_t size_bytes;
    uint64_t modified_ns;
    char *target;
    uint64_t device;
    uint64_t inode;
    gboolean has_other_names; /* it is a file with hard links, in the bundle or not */
    gboolean has_other_owner; /* it belongs neither to root nor to this user */
    GPtrArray *attributes;    /* PgAttribute (attributes.h), or NULL */
    char *dropped;            /* a phrase for the rights and attributes that it loses, or NULL */

    const struct PgBundleEntry *parent; /* NULL at the top */
    gboolean is_named;                  /* itself, by the user */
    gboolean leads_to_needed;
    gboolean leads_to_included;
    gboolean is_excluded;
} PgBundleEntry;

/* Relative paths among these start at the working directory. Each list may be NULL. */
typedef struct {
    const char *root; /* of the recorded files; NULL if they are out of reach */
    const char *const *under;
    const char *const *excluded; /* globs; one with no slash is matched against each name */
    const char *const *included;
    gboolean is_for_packing; /* so large files are searched for keys to their ends */
} PgBundleShape;

/* Read the fields freely. It borrows the footprint. */
typedef struct {
    const PgFootprint *footprint;
    GPtrArray *entries; /* PgBundleEntry, each folder before what is in it */
    GHashTable *by_path;
    GPtrArray *idle_globs; /* those of the shape that match nothing */
    char *root;            /* NULL if the files are out of reach */
    int root_fd;
    guint held_count;
    uint64_t held_bytes;
} PgBundle;

PgBundle *pg_bundle_new(const PgFootprint *footprint, const PgBundleShape *shape, GError **error);
void pg_bundle_free(PgBundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBundle, pg_bundle_free)

static inline gboolean pg_fate_is_held(PgFate fate)
{
    return fate <= PG_FATE_NAME;
}

/* "packed", "secret" and so on. */
const char *pg_fate_name(PgFate fate);

/* A path that the user gave, resolved by the links that were recorded, or else are in the root. */
char *pg_bundle_resolve(const PgBundle *bundle, const char *path, gboolean follow_last);

/* As lstat(), for a resolved path in the root. */
int pg_bundle_stat(const PgBundle *bundle, const char *path, struct stat *status);

/* For a table of PgBundleEntry in which the names of one file are one key. */
guint pg_bundle_hash_inode(const void *entry);
gboolean pg_bundle_is_same_inode(const void *one, const void *other);

/* Opens a regular file that is packed, unless another has taken its place. -1 and errno if not. */
int pg_bundle_open(const PgBundle *bundle, const PgBundleEntry *entry);
