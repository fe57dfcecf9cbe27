/* A document that keeps the tables and the prose that people would see, for the window to show. */
#pragma once

#include "lib/report/document.h"

typedef struct {
    char *title;
    GPtrArray *rows; /* Each row is a GPtrArray of the texts of its cells. */
} Sheet;

/* All its strings are printable. pg_document_free() frees it. */
typedef struct {
    PgDocument document;
    GArray *tables; /* Sheet. Each has all its rows, whatever the table's `max_rows` is. */
    GString *prose; /* This has a line for each sentence. */
    gboolean is_in_table;
} Sheets;

/* Returns a new document. It takes no bars, cards, curves, folded text or pictures. */
Sheets *sheets_new(void);
