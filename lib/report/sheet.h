/*
 * What the formats for people have in common. A sheet gathers a table's cells into columns, in one
 * pass that measures them and one that draws them. It also keeps a document within a size.
 */
#pragma once

#include "lib/report/document.h"

typedef struct {
    const char *title; /* It is NULL for a bar, which stands beside the column before it. */
    gboolean is_text;  /* The column is aligned to the left. */
    gboolean is_name;  /* The column holds names from the run. */
    size_t width;      /* The widest cell takes this many columns of a terminal. */
    uint64_t largest;  /* This is the largest count of a bar. */
    double widest_bar; /* This is the largest share of a bar. */

    /* The remaining fields are the cell of the present row. */
    GString *text; /* It is printable. */
    gboolean has_number;
    double number; /* This is the figure behind the text, or the share that a bar fills. */
    char sign;
} PgSheetColumn;

typedef struct PgSheet PgSheet;

typedef struct {
    /* Draws a value that stands outside any table. An empty title continues the field before. */
    void (*field)(PgSheet *sheet, const char *title, const PgValue *value);
    /* These three draw a table that has rows. `end_table` may be NULL. */
    void (*begin_table)(PgSheet *sheet, const PgTableStyle *style);
    void (*row)(PgSheet *sheet);
    void (*end_table)(PgSheet *sheet);
} PgSheetDrawer;

/* A format's own struct has this as its first member. */
struct PgSheet {
    PgDocument base;
    const PgSheetDrawer *drawer;
    FILE *out;
    GArray *columns;      /* PgSheetColumn. It is NULL outside a table. */
    gboolean is_subrow;   /* The present row stands under another, as a caller does. */
    size_t room_bytes;    /* pg_sheet_take_room() has this much left to give. */
    gboolean is_full;     /* Something did not fit, so all that follows is left out too. */
    size_t cut_row_count; /* These two count what was left out for want of room. */
    size_t cut_card_count;

    guint next_column; /* The next cell most likely belongs to this column. */
    const char *const *omitted;
    size_t max_rows;
    guint depth;        /* It counts the lists and objects that are open within the table. */
    gboolean is_in_row; /* A row has begun, and it is one of those that are shown. */
    gboolean is_drawing;
};

/* A format puts these into its PgDrawer. */
#define PG_SHEET_FUNCTIONS                                                                         \
    .put = pg_sheet_put, .open = pg_sheet_open, .row = pg_sheet_row, .close = pg_sheet_close,      \
    .pass = pg_sheet_pass, .bar = pg_sheet_bar

void pg_sheet_put(PgDocument *document, const char *key, const char *title, const PgValue *value);
void pg_sheet_open(PgDocument *document, const char *key, gboolean is_list);
void pg_sheet_row(PgDocument *document);
void pg_sheet_close(PgDocument *document);
gboolean pg_sheet_pass(PgDocument *document, const PgTableStyle *style, guint pass_count);
void pg_sheet_bar(PgDocument *document, const PgValue *value);

static inline PgSheetColumn *pg_sheet_column(const PgSheet *sheet, guint index)
{
    return &g_array_index(sheet->columns, PgSheetColumn, index);
}

/* Tells whether no row has a value in a column, which is then not drawn. */
static inline gboolean pg_column_is_empty(const PgSheetColumn *column)
{
    return !column->width && column->widest_bar == 0;
}

/* Uses up room for a part of the document. It returns FALSE if that part must be left out. */
gboolean pg_sheet_take_room(PgSheet *sheet, size_t size_bytes);

/* Ends a document with a caveat on what was left out for want of room, if anything was. */
void pg_sheet_confess_cut(PgSheet *sheet);

/* This is the `folded` of a format whose reader folds lines by itself. */
void pg_sheet_unfolded(PgDocument *document, const char *start, const PgValue *value, size_t width);

/* Returns the number of columns that printable text takes in a terminal. */
size_t pg_text_width(const char *text);
size_t pg_character_width(const char *text);

/* Returns a new copy of printable text, which ends in an ellipsis if it had to be shortened. */
char *pg_text_shorten(const char *text, size_t max_characters);
