/* The files that runs have used: how, by whom and how much, and which of them had to be there. */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/base/ranges.h"
#include "lib/model/model.h"
#include "lib/recording/item.h"

#define PG_USE_BIT(name) (1u << PG_USE(name))
#define PG_MAX_PATH_USERS 32

/* In a union, a path has the last of these that it has in any run. */
typedef enum {
    PG_NEED_KERNEL,  /* it is within /proc, /sys or /dev */
    PG_NEED_FAILED,  /* every look-up failed */
    PG_NEED_CREATED, /* the run made it, or replaced it unread */
    PG_NEED_NAME,    /* it was only seen in a listing */
    PG_NEED_PASSAGE, /* a folder that was only searched */
    PG_NEED_WHOLE,
} PgNeed;

typedef struct {
    guint run; /* from 0, in the order of the union */
    uint32_t space;
    uint32_t pid;
    uint32_t uses; /* PG_USE_BITs */
    const char *program;
    const char *asked; /* the first other spelling or path that led here, or NULL */
} PgPathUser;

typedef struct {
    const char *path; /* resolved */
    PgNeed need;
    uint32_t uses;
    int error;                  /* of the latest look-up that failed */
    gboolean altered;           /* a run needed it, and then changed it */
    gboolean varies;            /* the runs needed different versions of it */
    gboolean is_listed_by_type; /* a program that tells files from links has listed this folder */

    /* The span of the last run that altered it, or else that needed it; both are since 1970. */
    uint64_t run_start_ns;
    uint64_t run_end_ns;

    uint32_t mode; /* 0 if it is not known; only the type, if just a mapping tells of it */
    uint64_t size_bytes;
    uint64_t modified_ns;
    const char *target;

    uint64_t read_bytes;
    uint64_t written_bytes;
    /* Read, or on a page that was touched. Unknown if it was mapped only outside Valgrind. */
    gboolean knows_touches;
    uint64_t touched_bytes;
    uint64_t faulted_bytes; /* on pages that the kernel mapped, which depends on the page cache */

    PgPathUser *users; /* the first PG_MAX_PATH_USERS */
    guint user_count;
    gboolean has_more_users;

    PgRanges touched;
    PgRanges faulted;
} PgUsedPath;

/* Read the fields freely. */
typedef struct {
    GHashTable *paths;   /* PgUsedPath, by path */
    GPtrArray *gaps;     /* a sentence for each reason why files may be missing */
    GHashTable *options; /* the set of the processes' long options, each as "--NAME=VALUE" */
    guint run_count;
    const PgFilter *filter;
    GStringChunk *texts;
    GHashTable *by_file; /* of one run: PgUsedPath, or NULL, by PgFile */
} PgFootprint;

PgFootprint *pg_footprint_new(void);
void pg_footprint_free(PgFootprint *footprint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgFootprint, pg_footprint_free)

/* Its result is the PgFootprint of one run, which is to be read through a union. */
extern const PgAnalysis pg_footprint_analysis;

/* Adds a run as it stands to a union, which needs neither argument afterwards. */
void pg_footprint_unite(PgFootprint *all, const PgFootprint *run, const PgModel *model);

/* Whether a recorded path is resolved, and within the limits of 4,095 bytes and 256 names. */
gboolean pg_footprint_takes_path(const char *path);

/* Orders paths so that all that lies in a folder comes right after it. */
int pg_footprint_compare_paths(const char *one, const char *other);

/* A new string such as "execute, read", without the uses that the others imply. */
char *pg_footprint_describe_uses(uint32_t uses);

/* The size, or for a file that has grown, the most that is known to have been in it. */
uint64_t pg_used_path_size(const PgUsedPath *used);
