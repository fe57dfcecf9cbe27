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

#include "lib/analysis/memory/curve.h"
#include "lib/report/value.h"

typedef struct PgDocument PgDocument;
typedef struct PgTimelinePicture PgTimelinePicture; /* pictures.h defines these two. */
typedef struct PgFlamePicture PgFlamePicture;

typedef struct {
    const char *key;
    /*
     * The remaining fields are for people. A table leaves out each column in which no row has a
     * value.
     */
    PgValue title;   /* A table with a title is indented under it. */
    PgValue note;    /* This stands beside the title, and says which rows are left out. */
    size_t indent;   /* This is the indent of a table that has no title. */
    size_t max_rows; /* People see at most this many rows, or all of them if it is 0. */
    const char *const
        *omitted; /* The keys of columns to leave out, in a static list that ends with NULL. */
} PgTableStyle;

typedef enum {
    PG_PROSE_LINE,
    PG_PROSE_PARAGRAPH, /* A paragraph is set apart from what comes before it. */
    PG_PROSE_HEADING,
    PG_PROSE_ANSWER, /* These sentences are what the reader came for. */
    PG_PROSE_POINT,  /* This is one of a list of sentences. */
    PG_PROSE_ADVICE,
    PG_PROSE_COMMAND, /* This line is to be pasted into a shell, so it is never folded or cut. */
    PG_PROSE_REMARK,  /* These sentences add to an answer, and are less prominent. */
    PG_PROSE_PASSED,  /* These two are the verdicts of a gate. */
    PG_PROSE_FAILED,
    /*
     * This is a warning that the command also gives on standard error. Text leaves it out, but a
     * document that is sent to someone else must carry it.
     */
    PG_PROSE_CAVEAT,
} PgProse;

/* The head of a card, which sets apart the prose and the tables about one thing. */
typedef struct {
    guint number; /* A timeline refers to the card by this number. It is 0 for none. */
    PgValue title;
    PgValue cost;
} PgCard;

/*
 * What a format does with each part of a document. A format for programs has only the first group
 * of functions, and only a format that can show pictures has the last group.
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
    void (*card)(PgDocument *document, const PgCard *head); /* A NULL head ends the card. */

    void (*timeline)(PgDocument *document, const PgTimelinePicture *picture);
    void (*flame)(PgDocument *document, const PgFlamePicture *picture);
    void (*limit_curve)(PgDocument *document, const PgCurve *curve);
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

/*
 * Each of these returns a new document to send to someone, whose head names a `command` such as
 * "pagein report" and its `subject`. Such a document has a greatest size, and says so if it is cut
 * there. It is complete once it has been freed.
 */
PgDocument *pg_markdown_document_new(FILE *out, const char *command, const char *subject);
PgDocument *pg_html_document_new(FILE *out, const char *command, const char *subject);

/* Tells whether a document shows timelines and flame graphs, which take time to work out. */
static inline gboolean pg_document_has_pictures(const PgDocument *document)
{
    return document->drawer->timeline != NULL;
}

/* Returns how many rows to give a table of which a terminal would show `count`. */
static inline size_t pg_document_row_room(const PgDocument *document, size_t count)
{
    /* A page with pictures can also fold its long tables. */
    return pg_document_has_pictures(document) ? 10 * count : count;
}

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

#define pg_put_prose(document, kind, ...)                                                          \
    PG_FOR_PEOPLE(document, prose, kind, (PgValue[]){__VA_ARGS__})
#define pg_put_line(document, ...) pg_put_prose(document, PG_PROSE_LINE, __VA_ARGS__)
#define pg_put_paragraph(document, ...) pg_put_prose(document, PG_PROSE_PARAGRAPH, __VA_ARGS__)
#define pg_put_heading(document, ...) pg_put_prose(document, PG_PROSE_HEADING, __VA_ARGS__)

/* Begins a card, which lasts until pg_put_card_end(). The arguments are the fields of a PgCard. */
#define pg_put_card(document, ...) PG_FOR_PEOPLE(document, card, &(PgCard){__VA_ARGS__})
#define pg_put_card_end(document) PG_FOR_PEOPLE(document, card, NULL)

/* These three draw a picture. Call them only if pg_document_has_pictures(). */
#define pg_put_timeline(document, picture) (document)->drawer->timeline(document, picture)
#define pg_put_flame(document, ...)                                                                \
    (document)->drawer->flame(document, &(PgFlamePicture){__VA_ARGS__})
#define pg_put_limit_curve(document, curve) (document)->drawer->limit_curve(document, curve)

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
