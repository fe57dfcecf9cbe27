/*
 * Finds places in a file of frames without reading all of it. Each function needs a scanner that
 * can seek, and leaves it anywhere. A part of the file that cannot be read is taken for damage.
 */
#pragma once

#include "lib/recording/scanner.h"

/* A whole checkpoint, and its place in a recording. All zeroes stands for the recording's start. */
typedef struct {
    GPtrArray *parts; /* Pagein__Frame */
    uint64_t offset;  /* The batches that follow the checkpoint lie from here on. */
} PgFileCheckpoint;

void pg_file_checkpoint_clear(PgFileCheckpoint *checkpoint);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgFileCheckpoint, pg_file_checkpoint_clear)

/* Returns the time of the file's last intact frame that has one, or 0 if there is none. */
uint64_t pg_search_last_time_ns(PgScanner *scanner);

/* Returns an offset soon after which the frames are later than `time_ns`. */
uint64_t pg_search_time(PgScanner *scanner, uint64_t time_ns);

/*
 * Returns the last intact checkpoint that names this run, is no later than `time_ns`, and lies
 * after the offset `floor`. It reads back from that time until it has found one. The result has no
 * parts if there is none.
 */
PgFileCheckpoint pg_search_checkpoint(PgScanner *scanner, ProtobufCBinaryData run_id,
                                      uint64_t time_ns, uint64_t floor);
