/* Resolves a path as the kernel does, name by name, in a tree that the caller describes. */
#pragma once

#include <glib.h>

typedef struct {
    /* The target of the link at a resolved path, or NULL. It must last until the next call. */
    const char *(*target_of)(const char *path, void *data);
    /* Told of each folder that is searched and each link that is followed. May be NULL. */
    void (*passed)(const char *path, gboolean is_link, void *data);
    void *data;
} PgPathTree;

/*
 * A new resolved path: absolute, and with no `.`, `..` or link before its last name. `folder` is
 * absolute, and is where a relative `path` starts. A name that is not there counts as a folder.
 */
char *pg_path_resolve(const PgPathTree *tree, const char *folder, const char *path,
                      gboolean follow_last);

/* Whether it is spelled as pg_path_resolve() spells one. */
gboolean pg_path_is_resolved(const char *path);

/* Whether a resolved path is `folder`, or lies below it. */
gboolean pg_path_is_within(const char *path, const char *folder);

/* Whether it is within /proc, /sys or /dev, whose links mean something else to each process. */
gboolean pg_path_is_kernels(const char *path);
