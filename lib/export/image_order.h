/* Writes the order of a plan's files for the tools that lay out images. */
#pragma once

#include "lib/export/image_list.h"

typedef struct {
    const char *name;
    gboolean has_ranges;
    const char *unspellable; /* This phrase says which names the format cannot hold. */
    /* Appends the text, and returns how many files it names. It notes in `list` what it cannot. */
    size_t (*append)(GString *out, PgImageList *list);
} PgImageFormat;

extern const PgImageFormat pg_squashfs_format; /* for `mksquashfs -sort` */
extern const PgImageFormat pg_estargz_format;  /* for `--estargz-record-in` */
extern const PgImageFormat pg_nydus_format;    /* for `nydusify optimize --prefetch-files` */
