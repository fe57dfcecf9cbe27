/* The files that runs have used: how, by whom and how much, and which of them had to be there. */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/base/ranges.h"
#include "lib/model/model.h"
#include "lib/recording/item.h"

#define PG_USE_BIT(name) (1u << PG_USE(name))
#define PG_MAX_PATH_USERS 32

/* How much the runs need a path. In a union, a path has the highest need that it has in any run. */
typedef enum {
    PG_NEED_KERNEL,  /* The path lies within /proc, /sys or /dev. */
    PG_NEED_FAILED,  /* Every look-up of the path failed. */
    PG_NEED_CREATED, /* The run created the file, or replaced it without reading it. */
    PG_NEED_NAME,    /* The name was only seen in a folder's listing. */
    PG_NEED_PASSAGE, /* The path is a folder that was only searched. */
    PG_NEED_WHOLE,
} PgNeed;

typedef struct {
    /* The number of the run, counted from 0 in the order in which runs joined the union. */
    guint run;
    uint32_t space;
    uint32_t pid;
    uint32_t uses; /* a set of PG_USE_BIT() */
    const char *program;
    const char *asked; /* The first other spelling or path that led to this path, or NULL. */
} PgPathUser;

typedef struct {
    const char *path; /* The path is absolute and resolved. */
    PgNeed need;
    uint32_t uses;
    int error;                  /* The errno of the latest look-up that failed. */
    gboolean altered;           /* A run needed the file, and then changed it. */
    gboolean varies;            /* The runs needed different versions of the file. */
    gboolean is_listed_by_type; /* A program that tells files from links has listed this folder. */

    /*
     * The start and end of the last run that altered the file, or if none did, of the last run that
     * needed it. Both times are counted from 1970.
     */
    uint64_t run_start_ns;
    uint64_t run_end_ns;

    /* It is 0 if unknown, and holds only the type if the file was only seen mapped. */
    uint32_t mode;
    uint64_t size_bytes;
    uint64_t modified_ns;
    const char *target;

    uint64_t read_bytes;
    uint64_t written_bytes;
    /*
     * A byte is touched if it was read, or lies on a page that was touched. Touches are not known
     * for a file that was mapped only in runs outside Valgrind.
     */
    gboolean knows_touches;
    uint64_t touched_bytes;
    /* Bytes on pages that the kernel mapped; this depends on the page cache. */
    uint64_t faulted_bytes;

    PgPathUser *users; /* the first users, at most PG_MAX_PATH_USERS of them */
    guint user_count;
    gboolean has_more_users;

    PgRanges touched;
    PgRanges faulted;
} PgUsedPath;

/* A TCP port on which a run listened. */
typedef struct {
    uint16_t number;
    gboolean on_loopback; /* The run listened on an address of IPv4's loopback. */
    gboolean on_others;   /* The run listened on another address of IPv4, or on all of them. */
} PgUsedPort;

/* Read the fields freely. */
typedef struct {
    GHashTable *paths;   /* PgUsedPath, by path */
    GPtrArray *gaps;     /* a sentence for each reason why files may be missing */
    GHashTable *options; /* the set of the processes' long options, each as "--NAME=VALUE" */
    guint run_count;
    gboolean is_server; /* A run listened on a socket, or bound one to a port of its choice. */
    GArray *ports;      /* PgUsedPort, by rising number */
    /* The first run's command ended with status 0, while a process that it had forked went on. */
    gboolean leaves_daemon;
    uint32_t exit_status; /* This is the first run's, or 0 if its command did not exit. */
    uint64_t end_ns;      /* The last run ended at this time, counted from 1970. */
    /* These two tell who started the first run. They are 0 if the recording does not say. */
    uint32_t uid;
    uint32_t gid;
    /* Set this before the replay to keep the links and working folders that a filter leaves out. A
     * process relies on those that its parent has passed through, as in order to exec it. */
    gboolean keeps_ways;
    GStringChunk *texts;
    GHashTable *by_file; /* Within one run, this maps a PgFile to its PgUsedPath, or to NULL. */
} PgFootprint;

PgFootprint *pg_footprint_new(void);
void pg_footprint_free(PgFootprint *footprint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgFootprint, pg_footprint_free)

/*
 * The result of this analysis is the PgFootprint of one run. It is not to be read directly: add it
 * to a union with pg_footprint_unite(), and read the union.
 */
extern const PgAnalysis pg_footprint_analysis;

/*
 * Adds a run, as it stands now, to the union `all`. The union copies what it keeps, so `run` and
 * `model` may be freed afterwards.
 */
void pg_footprint_unite(PgFootprint *all, const PgFootprint *run, const PgModel *model);

/* Tells whether the runs opened a file to append to it, and never looked at what it held. */
gboolean pg_used_path_is_log(const PgUsedPath *used);

/* Tells whether a recorded path is resolved, and within the limits of 4,095 bytes and 256 names. */
gboolean pg_footprint_takes_path(const char *path);

/* Compares paths like strcmp(), but so that a folder's contents come right after the folder. */
int pg_footprint_compare_paths(const char *one, const char *other);

/* Returns a new string such as "execute, read", which omits the uses that the others imply. */
char *pg_footprint_describe_uses(uint32_t uses);

/*
 * Returns a file's size. For a file that a run created, and which may have grown since it was
 * looked at, that is the most that it is known to have held.
 */
uint64_t pg_used_path_size(const PgUsedPath *used);
