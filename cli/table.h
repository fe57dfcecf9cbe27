/*
 * Results as aligned text or as JSON. A command builds its rows once, as an array of JSON objects,
 * and the text shows some of their fields, so the two cannot disagree:
 *
 *     static const CliColumn columns[] = {
 *         {"pages", "Pages", CLI_COUNT}, {"file", "File", CLI_TEXT}, {0}};
 *     g_autoptr(json_t) rows = json_array();
 *     json_t *row = cli_add_row(rows);
 *     cli_set_count(row, "pages", 12);
 *     cli_set_text(row, "file", path);
 *     cli_print_rows(columns, rows, json);
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <protobuf-c/protobuf-c.h>
#include <stdint.h>

#include "pagein.pb-c.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef enum {
    CLI_TEXT,     /* a string; the only kind that is aligned left, or shortened */
    CLI_COUNT,    /* an integer, shown as 1,234 */
    CLI_NONZERO,  /* likewise, but 0 is left blank */
    CLI_ID,       /* an integer or a string, shown as it is */
    CLI_HEX,      /* an integer, shown as 0x4d2 */
    CLI_BYTES,    /* an integer, shown as 1.2 KiB */
    CLI_DURATION, /* an integer of nanoseconds, shown as 1.2 us */
    CLI_SHARE,    /* a real from 0 to 1, shown as 12% */
    CLI_BAR,      /* a number, drawn as a bar: an integer in proportion to the column's largest */
} CliType;

/* A list of columns ends with {0}. A column is left out if no row that is shown has a value. */
typedef struct {
    const char *key; /* the field of each row */
    const char *title;
    CliType type;
} CliColumn;

/* Appends an empty object to `rows`, which owns it. */
json_t *cli_add_row(json_t *rows);

/* Any bytes, as a new JSON string: those that are not UTF-8 are spelled \xNN. NULL gives null. */
json_t *cli_json_text(const char *text);

void cli_set_text(json_t *row, const char *key, const char *text);
void cli_set_string(json_t *row, const char *key, ProtobufCBinaryData string); /* null if empty */
void cli_set_count(json_t *row, const char *key, uint64_t count);
void cli_set_count_if(json_t *row, const char *key, gboolean is_known, uint64_t count);
void cli_set_null(json_t *row, const char *key);

/* As a "0x" string, since many JSON readers round numbers above 2^53. */
void cli_set_address(json_t *row, const char *key, uint64_t address);

/* A new string: an integer as a column of that type shows it. */
char *cli_format(CliType type, uint64_t value);

/* A new string, such as 12%. Rounding never turns a little into none, or most into all. */
char *cli_format_share(double share);

typedef struct {
    size_t max_rows; /* 0: all */
    size_t width;    /* text is shortened to fit; 0: never */
    size_t indent;
} CliLayout;

/* The width of the terminal on standard output; 0 if that is not one. */
size_t cli_terminal_width(void);

/* Appends a line of titles and a line for each row. */
void cli_table_append(GString *text, const CliColumn *columns, const json_t *rows,
                      CliLayout layout);

void cli_print_json(const json_t *value);

/* Takes one row, which it may change but does not own. */
typedef struct {
    void (*take)(json_t *row, void *data);
    void *data;
} CliRowSink;

/* A sink that appends each row to the array `rows`. */
CliRowSink cli_sink_into(json_t *rows);

/* Rows that are made one at a time, since there may be too many to keep. */
typedef struct {
    void (*give)(const void *data, CliRowSink sink); /* gives the same rows at each call */
    const void *data;
} CliRowSource;

/* Prints a table with little memory, however many rows it has, and returns their number. */
size_t cli_table_print(const CliColumn *columns, CliRowSource rows);

/* Prints all of `rows`, as JSON or as a table. */
void cli_print_rows(const CliColumn *columns, const json_t *rows, gboolean json);
