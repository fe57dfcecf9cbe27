/* Brings paths, folders and ranges of files into the kernel's caches. Any thread may call these. */
#pragma once

#include "lib/base/plan.h"

/*
 * One request of advice reads no more than the device's read-ahead, and silently drops the rest.
 * This is the kernel's default for that.
 */
#define CLI_ADVICE_BYTES (UINT64_C(128) << 10)
#define CLI_READ_BYTES (UINT64_C(32) << 10)
#define CLI_SMALL_PAGE_BYTES UINT64_C(4096)

typedef enum {
    CLI_FILE_CURRENT,
    CLI_FILE_STALE,  /* The file has changed or gone. */
    CLI_FILE_HIDDEN, /* This user may not reach it, so it is not known to have changed. */
} CliFileState;

/* Looks a plan's file up, without opening it. */
CliFileState cli_cache_find(const PgFetchFile *file, struct stat *status);

/*
 * Opens a file that has just been found to be current, with this `status`, which it updates.
 * Returns -1 if the file is empty or unreadable, or has been replaced since.
 */
int cli_cache_open(const PgFetchFile *file, struct stat *status);

void cli_cache_look(const char *path);
void cli_cache_list(const char *path);

/* Reads the PG_FETCH_STRETCH_BYTES at an aligned offset in one piece, if the kernel can do that. */
void cli_cache_stretch(int fd, uint64_t offset);

/* Waits for up to CLI_READ_BYTES, and reads nothing beyond them. Returns false if that fails. */
bool cli_cache_read(int fd, uint64_t offset, uint64_t size_bytes);

/* Tells whether a byte can be read without waiting. If it cannot, its page is asked for. */
bool cli_cache_has(int fd, uint64_t offset);
