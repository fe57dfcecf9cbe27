/* The files of a prefetch plan, as an image holds them. image_order.h writes them for each tool. */
#pragma once

#include "lib/base/plan.h"

typedef struct {
    char *path; /* The path is absolute within the image. */
    gboolean is_whole;
    PgRanges ranges; /* They are tidy, and mean nothing if the file `is_whole`. */
    /* This is the earlier entry that is a hard link to the same file, or NULL if none is known. */
    const void *twin;
} PgImageFile;

/* What can be amiss with a file that the plan reads. */
typedef enum {
    PG_IMAGE_ABSENT,      /* The root has no regular file there, so it is left out. */
    PG_IMAGE_UNREADABLE,  /* The path cannot be looked up in the root, so it is left out. */
    PG_IMAGE_RESIZED,     /* Its size in the root is not the plan's, so it is listed whole. */
    PG_IMAGE_PAST_END,    /* Some range begins past the file's end, and is left out. */
    PG_IMAGE_UNSPELLABLE, /* The format cannot hold its name, so it is left out. */
    PG_IMAGE_UNRANKED,    /* The format has no place of its own left for it. */
    PG_IMAGE_FLAW_COUNT
} PgImageFlaw;

typedef struct {
    GPtrArray *files; /* PgImageFile, each once, in order of first read */
    struct {
        size_t count;
        char *first_path;
    } flaws[PG_IMAGE_FLAW_COUNT];
} PgImageList;

/*
 * Returns the new list of the files that a plan reads. If `root` is not NULL, it is the folder of
 * which the image is made, and each path is resolved as it would be in a chroot there.
 */
PgImageList *pg_image_list_new(const PgFetchPlan *plan, const char *root);
void pg_image_list_free(PgImageList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgImageList, pg_image_list_free)

/* Counts a file that has a flaw. */
void pg_image_list_note(PgImageList *list, PgImageFlaw flaw, const char *path);
