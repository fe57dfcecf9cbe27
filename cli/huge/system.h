/* What this machine's settings allow of transparent huge pages. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    CLI_THP_OFF,
    CLI_THP_MADVISE,
    CLI_THP_ALWAYS
} CliThpMode;

/*
 * Something that stands in the way of huge pages. Both texts are constants. They are NULL if there
 * is no hindrance.
 */
typedef struct {
    const char *finding;
    const char *fix;
} CliHindrance;

typedef struct {
    CliThpMode mode; /* This is the mode for pages of 2 MiB, in this process and its children. */
    /* glibc asks for huge pages itself, which it does only if the general setting is `madvise`. */
    gboolean glibc_advises;
    uint32_t max_ptes_none; /* khugepaged fills a region that lacks at most this many pages. */
    CliHindrance off;       /* This says why the mode is CLI_THP_OFF. */
    /* This says why shared memory cannot have huge pages, though other memory can. */
    CliHindrance shared;
    /* This says why a fault gets a huge page only if one happens to be free. */
    CliHindrance defrag;
} CliThp;

CliThp cli_thp_read(void);

/* Returns a small file's content as a new string, which is empty if the file cannot be read. */
char *cli_read_setting(const char *path);
