/* A reader's link, which comes back after an outage and tells the user how it is doing. */
#pragma once

#include "stream/link.h"

typedef struct {
    PgLinkTarget target;
    PgSourceOptions options; /* without what the target holds */
    PgLink *link;
    PgSourceState state;
    guint failure_count; /* since the last progress */
    gint64 outage_us;    /* when the first of those came */
} PgReaderLink;

/* Repeats a reader's request on `link`, which is new. */
typedef gboolean (*PgReaderRequest)(PgLink *link, void *data, GError **error);

/* Connects once. Clear it even on failure. */
gboolean pg_reader_link_open(PgReaderLink *reader, const PgAddress *address,
                             const PgSourceOptions *options, GError **error);
void pg_reader_link_clear(PgReaderLink *reader);

/*
 * Takes the `failure` of the link, and connects again if that can help: for as long as it takes
 * with `follow`, and otherwise for a few seconds.
 */
gboolean pg_reader_link_recover(PgReaderLink *reader, GError *failure, PgReaderRequest request,
                                void *data, GError **error);

/* Something new has arrived. Connecting again does not end an outage; only this does. */
void pg_reader_link_note_progress(PgReaderLink *reader);

/* Tells the user, if the state is a new one. */
void pg_reader_link_tell(PgReaderLink *reader, PgSourceState state, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
