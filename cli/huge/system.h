/* What this machine's settings allow of transparent huge pages. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    CLI_THP_OFF,
    CLI_THP_MADVISE,
    CLI_THP_ALWAYS
} CliThpMode;

/* Something that stands in the way. Both texts are constants, and NULL if nothing does. */
typedef struct {
    const char *finding;
    const char *fix;
} CliHindrance;

typedef struct {
    CliThpMode mode;        /* for pages of 2 MiB, in this process and its children */
    gboolean glibc_advises; /* it reads only the general setting, and asks if that is `madvise` */
    uint32_t max_ptes_none; /* khugepaged fills a region that lacks at most this many pages */
    CliHindrance off;       /* why the mode is CLI_THP_OFF */
    CliHindrance shared;    /* why shared memory cannot have them, though other memory can */
    CliHindrance defrag;    /* why a fault gets one only if one happens to be free */
} CliThp;

CliThp cli_thp_read(void);

/* The content of a small file, as a new string, which is empty if the file cannot be read. */
char *cli_read_setting(const char *path);
