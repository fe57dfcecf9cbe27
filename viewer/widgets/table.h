/* A list of many rows, whose text is asked for only when they are seen. Ctrl+C copies a row. */
#pragma once

#include "viewer/data/session.h"
#include "viewer/widgets/palette.h"

typedef enum {
    COLUMN_NUMBER = 1 << 0, /* The text is aligned right. */
    COLUMN_WIDE = 1 << 1,   /* The column takes the room that is left. */
    COLUMN_CHIP = 1 << 2,   /* Each cell begins with a square of the row's colour. */
    COLUMN_PATH = 1 << 3,   /* Long text is shortened at its start. */
    COLUMN_CODE = 1 << 4,   /* The letters all have one width. */
} ColumnFlags;

typedef struct {
    const char *title;
    int width;
    ColumnFlags flags;
} Column;

/*
 * The callbacks of a table. Each is called under the session's lock, and all but `text` may be
 * NULL.
 */
typedef struct {
    /* Returns a cell's text as a new, plain and printable string, or NULL for an empty cell. */
    char *(*text)(void *data, guint row, guint column);
    Colour (*colour)(void *data, guint row, const Palette *palette);
    /* The user has chosen a row, by a click or an arrow key. */
    void (*chosen)(void *data, guint row);
    /* The user has activated a row, by a double click or Enter. */
    void (*activated)(void *data, guint row);
    void (*sort)(void *data, guint column); /* The user has clicked a column's title. */
    void *data;
    double (*heat)(void *data, guint row); /* A row is tinted by this share, from 0 to 1. */
} Rows;

typedef struct Table Table;

/* Returns a new, empty table. `columns` ends with a column whose title is NULL. */
Table *table_new(Session *session, const char *name, const Column *columns, const Rows *rows);
GtkWidget *table_widget(const Table *table);

/* Sets the number of rows, all of which may have changed. */
void table_set_count(Table *table, guint count);

/* Marks a row without calling `chosen`; G_MAXUINT marks none. */
void table_mark(Table *table, guint row);

/* Sets a column's title, or hides the column if `title` is NULL. */
void table_set_title(Table *table, guint column, const char *title);

/* Widens a column, if need be, so that `text` is not cut short in it. */
void table_make_room(Table *table, guint column, const char *text);

/* Returns the row that is marked, or G_MAXUINT if none is. */
guint table_marked_row(const Table *table);

gboolean table_shows_end(const Table *table);
void table_show_row(Table *table, guint row);

/* Scrolls a row to the middle of the table, and focuses its last column, which must be shown. */
void table_go_to_row(Table *table, guint row);
