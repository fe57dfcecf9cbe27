/*
 * The versions and limits of the format. docs/reference/protocol.md states them for other
 * implementations.
 */
#pragma once

#define PG_FILE_MAGIC "\x89pagein\n"
#define PG_FILE_MAGIC_BYTES 8
#define PG_FILE_HEAD_BYTES 12
#define PG_FILE_VERSION 2       /* This is the newest. pg_run_version() gives that of a run. */
#define PG_LAST_FILE_VERSION 15 /* A larger number is taken for damage, not for a version. */
#define PG_PROTOCOL_VERSION 2   /* This too is the newest. */
#define PG_DEFAULT_PORT 7246
#define PG_RUN_ID_BYTES 16

#define PG_MAX_FRAME_BYTES (8u << 20)
#define PG_MAX_BODY_BYTES (16u << 20) /* a batch's body, decompressed */
#define PG_MAX_BATCH_ITEMS (1u << 16)
#define PG_MAX_STRING_BYTES (1u << 16)
#define PG_MAX_COMMAND_BYTES (1u << 18)
#define PG_MAX_EVENT_PAGES 512
#define PG_MAX_STACK_DEPTH 256 /* A stack may have as many frames of an interpreter besides. */

/* A counted event sums about the first of these times before its own, and at most the second. */
#define PG_COUNT_PERIOD_NS 500000000u
#define PG_MAX_COUNT_LAG_NS 1000000000u

/* A Sample note's ranges begin and end at multiples of this many pages. */
#define PG_SAMPLE_BLOCK_PAGES 64

/* An event uses only the latest stacks, so that a checkpoint can leave out the older ones. */
#define PG_STACK_WINDOW_BYTES (9u << 20)
