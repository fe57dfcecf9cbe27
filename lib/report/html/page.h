/* The page that the parts of the HTML drawer write to: its head, its open elements and its end. */
#pragma once

#include "lib/report/pictures.h"
#include "lib/report/sheet.h"

/* Consecutive blocks of one kind share an enclosing element, which the page opens and closes. */
typedef enum {
    PG_HTML_ALONE,
    PG_HTML_FIELD,
    PG_HTML_POINT,
    PG_HTML_TABLE,
} PgHtmlBlock;

typedef struct {
    PgSheet sheet;
    char *command;
    char *subject;
    gboolean has_begun;
    gboolean is_in_card;
    PgHtmlBlock latest;
    guint leading_column; /* This column of the present table is drawn first. */
} PgHtml;

/* Writes markup, unless there is no room for it, and returns whether it did. */
gboolean pg_html_write(PgHtml *html, PgHtmlBlock block, const GString *markup);

/* Closes the element around the latest blocks, and with `ends_card` the present card too. */
void pg_html_close(PgHtml *html, gboolean ends_card);

/* Ends the page, if anything was written to it, and frees it. */
void pg_html_finish(PgDocument *document);

/* Appends printable text, so that it stays text in an element or in a quoted attribute. */
void pg_html_append_text(GString *out, const char *text);

/* Appends a value as the text of an element, between the markup of `before` and of `after`. */
void pg_html_append(GString *out, const char *before, PgValue value, const char *after);

/* These are the drawer's functions for pictures. */
void pg_html_curve(PgDocument *document, const GArray *counts, const PgValue *first,
                   const PgValue *last);
void pg_html_timeline(PgDocument *document, const PgTimelinePicture *picture);
void pg_html_flame(PgDocument *document, const PgFlamePicture *picture);
void pg_html_limit_curve(PgDocument *document, const PgCurve *curve);
