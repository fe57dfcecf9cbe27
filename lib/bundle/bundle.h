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
    PG_FATE_EMPTIED, /* A server only wrote to it, as to a log, so it is packed empty. */
    PG_FATE_PASSAGE, /* It is a folder on the way to something that is needed. */
    PG_FATE_NAME,    /* It is held as a stand-in, so that its folder lists as it did. */

    /* An entry with one of the remaining fates is left out of the bundle. */
    PG_FATE_CREATED,
    PG_FATE_FAILED,
    PG_FATE_KERNEL,
    PG_FATE_SPECIAL, /* It is a socket or a device. */
    PG_FATE_DROPPED, /* It lay in a data folder, which no longer has it. */
    PG_FATE_EXCLUDED,
    PG_FATE_SECRET,
    PG_FATE_REMOVED, /* The run removed it. */
    PG_FATE_MISSING,
    PG_FATE_UNREADABLE,
    PG_FATE_COUNT
} PgFate;

typedef enum {
    PG_UNCHANGED,
    PG_CHANGED_BY_RUN,
    PG_CHANGED_SINCE,
} PgAlteration;

/*
 * How a bundle writes a name that the runs only saw in a listing. No stand-in can be mistaken for
 * the real thing.
 */
typedef enum {
    PG_STAND_IN_NONE,   /* The entry is written as it is. */
    PG_STAND_IN_LINK,   /* It becomes a symbolic link that leads nowhere. */
    PG_STAND_IN_FILE,   /* It becomes a file with no permissions, whose text explains it to root. */
    PG_STAND_IN_FOLDER, /* It becomes a folder that holds only a link that leads nowhere. */
} PgStandIn;

typedef struct PgBundleEntry {
    char *path;
    const PgUsedPath *used; /* NULL if no run used it */
    PgFate fate;
    PgAlteration change;
    PgStandIn stand_in;
    gboolean is_included; /* The user included it, or a folder above it. */
    gboolean is_data;     /* It is a data folder, or lies in one. */

    /*
     * The next fields describe the file as it is packed, or as it was recorded if it is not packed.
     */
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint64_t size_bytes;
    uint64_t modified_ns;
    char *target;
    GBytes *content; /* If this is set, it is written in place of what the file holds. */
    uint64_t device;
    uint64_t inode;
    gboolean has_other_names; /* The file has other hard links, in the bundle or outside it. */
    GPtrArray *attributes;    /* PgAttribute (lib/bundle/attributes.h), or NULL */
    char *dropped; /* a phrase for the rights and attributes that the file loses, or NULL */

    const struct PgBundleEntry *parent; /* NULL for an entry directly under the root */
    gboolean is_named; /* The user named this very path, and not only a folder above it. */
    gboolean leads_to_needed;
    gboolean leads_to_included;
    gboolean is_excluded;
} PgBundleEntry;

typedef enum {
    /*
     * The bundle of a server keeps every owner. In any other bundle, root gets the files of the
     * user who packs it and of the user who started the run.
     */
    PG_OWNERS_USUAL,
    PG_OWNERS_KEPT,
    PG_OWNERS_ROOT,
} PgOwners;

/*
 * The user's choices of what a bundle holds. Relative paths start at the working directory. Each
 * list may be NULL.
 */
typedef struct {
    const char *root; /* The root of the recorded files, or NULL if they are out of reach. */
    const char *const *under;
    const char *const *excluded; /* Globs. One with no slash is matched against each name. */
    const char *const *included;
    gboolean is_for_packing; /* If this is set, large files are searched for keys to their ends. */
    /*
     * Each of these folders is packed whole, as it is now, whatever the runs have done to it.
     * Unlike an included folder, it gives way to the excluding globs.
     */
    const char *const *data;
    PgOwners owners;
} PgBundleShape;

/* Read the fields freely. A bundle borrows its footprint. */
typedef struct {
    const PgFootprint *footprint;
    GPtrArray *entries; /* PgBundleEntry, each folder before what is in it */
    GHashTable *by_path;
    GPtrArray *idle_globs; /* the shape's excluding globs that match nothing */
    char *root;            /* NULL if the files are out of reach */
    int root_fd;
    PgOwners owners;   /* For a server, PG_OWNERS_USUAL has become PG_OWNERS_KEPT. */
    GPtrArray *layout; /* the entries in the order of writing, or NULL for that of `entries` */
    guint held_count;
    uint64_t held_bytes;
} PgBundle;

/*
 * Returns a new bundle. It fails and returns NULL if the root cannot be opened, or if a path that
 * the shape includes cannot be included.
 */
PgBundle *pg_bundle_new(const PgFootprint *footprint, const PgBundleShape *shape, GError **error);
void pg_bundle_free(PgBundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBundle, pg_bundle_free)

static inline gboolean pg_fate_is_held(PgFate fate)
{
    return fate <= PG_FATE_NAME;
}

/* Returns the name of a fate, such as "packed" or "secret". */
const char *pg_fate_name(PgFate fate);

/*
 * Resolves a path that the user gave, and returns it as a new string. It follows the links that
 * were recorded, and where the recording says nothing, those that are in the root now.
 */
char *pg_bundle_resolve(const PgBundle *bundle, const char *path, gboolean follow_last);

/*
 * Resolves a path as a program that runs in the bundle would, and returns it as a new string. A
 * relative path starts at `folder`.
 */
char *pg_bundle_resolve_inside(const PgBundle *bundle, const char *folder, const char *path);

/*
 * Returns the entry at a resolved path, or NULL if the bundle holds nothing there but a stand-in.
 */
const PgBundleEntry *pg_bundle_find(const PgBundle *bundle, const char *path);

/* Tells whether a file, or one of the two folders above it, has the name of a log. */
gboolean pg_path_names_log(const char *path);

/* Calls lstat() on a resolved path within the root. Returns 0, or -1 with errno set. */
int pg_bundle_stat(const PgBundle *bundle, const char *path, struct stat *status);

/* These two make a hash table of PgBundleEntry in which all the names of one file are one key. */
guint pg_bundle_hash_inode(const void *entry);
gboolean pg_bundle_is_same_inode(const void *one, const void *other);

/*
 * Opens a regular file that is packed, and returns a descriptor that the caller must close. Returns
 * -1 and sets errno on failure. The error is ESTALE if another file has taken the entry's place.
 */
int pg_bundle_open(const PgBundle *bundle, const PgBundleEntry *entry);

/*
 * Returns what a regular file that is held has in it, as new bytes, or NULL if it cannot be read.
 */
GBytes *pg_bundle_read(const PgBundle *bundle, const PgBundleEntry *entry);

/* ---- For additions.c ---- */

/*
 * Returns the entry of a path, and adds it and the folders above it if need be. Returns NULL for
 * the root, which has no entry. New entries are out of order until pg_bundle_sort() is called.
 */
PgBundleEntry *pg_bundle_add_entry(PgBundle *bundle, const char *path);
void pg_bundle_sort(PgBundle *bundle);

/* Gives an entry the owner and the group that the file with this status has in the bundle. */
void pg_bundle_take_owner(const PgBundle *bundle, PgBundleEntry *entry, const struct stat *status);
