/* Resolves a path as the kernel does, name by name, in a tree that the caller describes. */
#pragma once

#include <glib.h>

typedef struct {
    /*
     * Returns the target of the link at a resolved path, or NULL if no link is there. The string
     * must last until the next call.
     */
    const char *(*target_of)(const char *path, void *data);
    /* This is called for each folder searched and each link followed. It may be NULL. */
    void (*passed)(const char *path, gboolean is_link, void *data);
    void *data;
} PgPathTree;

/*
 * Returns the resolved form of `path`, as a new string. A resolved path is absolute, and has no
 * `.`, `..` or link before its last name. A relative `path` starts from `folder`, which must be
 * absolute. A name that does not exist is treated as a folder.
 */
char *pg_path_resolve(const PgPathTree *tree, const char *folder, const char *path,
                      gboolean follow_last);

/* Returns whether `path` is absolute, and has no `.`, `..` or empty name, as a resolved path is. */
gboolean pg_path_is_resolved(const char *path);

/* Returns whether the resolved `path` is `folder` itself, or lies below it. */
gboolean pg_path_is_within(const char *path, const char *folder);

/*
 * Returns whether `path` is within /proc, /sys or /dev, where a link may mean something different
 * to each process.
 */
gboolean pg_path_is_kernels(const char *path);
