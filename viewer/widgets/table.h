/* A list of many rows, whose text is asked for only when they are seen. Ctrl+C copies a row. */
#pragma once

#include "viewer/data/session.h"
#include "viewer/widgets/palette.h"

typedef enum {
    COLUMN_NUMBER = 1 << 0, /* aligned right */
    COLUMN_WIDE = 1 << 1,   /* takes the room that is left */
    COLUMN_CHIP = 1 << 2,   /* begins with the row's colour */
    COLUMN_PATH = 1 << 3,   /* is shortened at its start */
} ColumnFlags;

typedef struct {
    const char *title;
    int width;
    ColumnFlags flags;
} Column;

/* Each is called under the lock. All but `text` may be NULL. */
typedef struct {
    char *(*text)(void *data, guint row, guint column); /* plain and printable, or NULL */
    Colour (*colour)(void *data, guint row, const Palette *palette);
    void (*chosen)(void *data, guint row);    /* by a click or an arrow key */
    void (*activated)(void *data, guint row); /* by a double click or Enter */
    void (*sort)(void *data, guint column);   /* by a click on a title */
    void *data;
} Rows;

typedef struct Table Table;

/* `columns` ends with one whose title is NULL. */
Table *table_new(Session *session, const char *name, const Column *columns, const Rows *rows);
GtkWidget *table_widget(const Table *table);

/* Sets the number of rows, all of which may have changed. */
void table_set_count(Table *table, guint count);

/* Marks a row without calling `chosen`; G_MAXUINT marks none. */
void table_mark(Table *table, guint row);

/* NULL hides the column. */
void table_set_title(Table *table, guint column, const char *title);

gboolean table_shows_end(const Table *table);
void table_show_row(Table *table, guint row);
