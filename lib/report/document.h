/*
 * The one way to write a report. A report describes its document once, and a drawer turns that into
 * a format as it goes, so no table need fit in memory, and no two formats can disagree:
 *
 *     pg_put_object(document, NULL);
 *     pg_put(document, "pages", "Touched", pg_count_of(pages, "page"));
 *     PG_PUT_TABLE(document, .key = "files", .title = pg_text("Files")) {
 *         for (guint i = 0; i < count; i++) {
 *             pg_put_row(document);
 *             pg_put(document, "size_bytes", "Size", pg_size(files[i].size_bytes));
 *             pg_put(document, "file", "File", pg_text(files[i].path));
 *         }
 *     }
 *     pg_put_end(document);
 *
 * Programs get what has a key, and people get what has a title, and all the prose.
 */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "lib/report/value.h"

typedef struct PgDocument PgDocument;

typedef struct {
    const char *key;
    /*
     * The remaining fields are for people. A table leaves out each column in which no row has a
     * value.
     */
    PgValue title;   /* A table with a title is indented under it. */
    size_t indent;   /* This is the indent of a table that has no title. */
    size_t max_rows; /* People see at most this many rows, or all of them if it is 0. */
    const char *const
        *omitted; /* The keys of columns to leave out, in a static list that ends with NULL. */
} PgTableStyle;

typedef enum {
    PG_PROSE_LINE,
    PG_PROSE_PARAGRAPH, /* A paragraph is set apart from what comes before it. */
    PG_PROSE_HEADING,
} PgProse;

/*
 * What a format does with each part of a document. A format for programs leaves `bar`, `prose`,
 * `folded` and `curve` NULL.
 */
typedef struct {
    void (*put)(PgDocument *document, const char *key, const char *title, const PgValue *value);
    void (*open)(PgDocument *document, const char *key, gboolean is_list);
    void (*row)(PgDocument *document);
    void (*close)(PgDocument *document);
    /*
     * This is called before each pass over a table's rows. It returns FALSE once the format needs
     * no more passes.
     */
    gboolean (*pass)(PgDocument *document, const PgTableStyle *style, guint pass_count);
    void (*free)(PgDocument *document);

    void (*bar)(PgDocument *document, const PgValue *value);
    void (*prose)(PgDocument *document, PgProse kind, const PgValue *value);
    void (*folded)(PgDocument *document, const char *start, const PgValue *value, size_t width);
    void (*curve)(PgDocument *document, const GArray *counts, const PgValue *first,
                  const PgValue *last);
} PgDrawer;

/* A drawer's own struct has this as its first member. */
struct PgDocument {
    const PgDrawer *drawer;
    gboolean is_for_people;
    size_t row_count; /* The latest table had this many rows. */
};

/*
 * Returns a new document that is drawn as aligned text. Names are shortened to fit `width` columns,
 * unless `width` is 0.
 */
PgDocument *pg_text_document_new(FILE *out, size_t width);

/* Returns a new document that is written as indented JSON. */
PgDocument *pg_json_document_new(FILE *out);

static inline void pg_document_free(PgDocument *document)
{
    document->drawer->free(document);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgDocument, pg_document_free)

/*
 * Within a table, this puts a cell of the present row. Outside a table, it puts a line that is
 * labelled with its title. `key` or `title` may be NULL. People see no line for a value that is not
 * known.
 */
#define pg_put(document, key, title, ...)                                                          \
    pg_document_put(document, key, title, (PgValue[]){__VA_ARGS__})

static inline void pg_document_put(PgDocument *document, const char *key, const char *title,
                                   const PgValue *value)
{
    document->drawer->put(document, key, title, value);
}

/* These begin an object or a list, which lasts until pg_put_end(). People see only its content. */
#define pg_put_object(document, key) (document)->drawer->open(document, key, FALSE)
#define pg_put_list(document, key) (document)->drawer->open(document, key, TRUE)
#define pg_put_end(document) (document)->drawer->close(document)

/*
 * Begins the next row of a table or a list. The rows of a list within a row stand under that row.
 */
#define pg_put_row(document) (document)->drawer->row(document)

/*
 * Puts a table. The arguments after `document` are the fields of a PgTableStyle. The block that
 * follows puts the rows, and is run as often as the format needs.
 */
#define PG_PUT_TABLE(document, ...)                                                                \
    for (guint pass_count = 0;                                                                     \
         (document)->drawer->pass(document, &(PgTableStyle){__VA_ARGS__}, pass_count);             \
         pass_count++)

/* Calls one of the drawer's functions that only a format for people has. */
#define PG_FOR_PEOPLE(document, function, ...)                                                     \
    ((document)->is_for_people ? (document)->drawer->function(document, __VA_ARGS__) : (void)0)

#define pg_put_line(document, ...)                                                                 \
    PG_FOR_PEOPLE(document, prose, PG_PROSE_LINE, (PgValue[]){__VA_ARGS__})
#define pg_put_paragraph(document, ...)                                                            \
    PG_FOR_PEOPLE(document, prose, PG_PROSE_PARAGRAPH, (PgValue[]){__VA_ARGS__})
#define pg_put_heading(document, ...)                                                              \
    PG_FOR_PEOPLE(document, prose, PG_PROSE_HEADING, (PgValue[]){__VA_ARGS__})

/*
 * Puts a cell that is drawn as a bar. A share fills that part of the bar's width. A count is drawn
 * in proportion to the largest in its column.
 */
#define pg_put_bar(document, value) PG_FOR_PEOPLE(document, bar, (PgValue[]){value})

/*
 * Puts text after `start`, and folds it so that each line begins under the first. Lines fit within
 * `width`, or within the document's width if `width` is 0.
 */
#define pg_put_folded(document, start, value, width)                                               \
    PG_FOR_PEOPLE(document, folded, start, (PgValue[]){value}, width)

/* Draws an array of uint64_t as a curve, with a label under each end. */
#define pg_put_curve(document, counts, first, last)                                                \
    PG_FOR_PEOPLE(document, curve, counts, (PgValue[]){first}, (PgValue[]){last})
