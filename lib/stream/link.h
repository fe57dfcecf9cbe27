/*
 * A client's admitted connection to a collector. A failure is PG_ERROR_NETWORK if another attempt
 * may go better. Its message gives only the cause: the caller says what it was doing.
 */
#pragma once

#include "stream/address.h"
#include "stream/key.h"
#include "stream/source.h"

typedef struct PgLink PgLink;

/* Whom to reach, and how. */
typedef struct {
    PgAddress address;
    PgRights rights;
    const char *key_file; /* NULL: the default keys */
    gboolean insecure;
    GPollFD cancel; /* its fd is -1 for none */
} PgLinkTarget;

/* The target that a reader's options describe. `options` may be NULL, and need not last. */
PgLinkTarget pg_link_target(const PgAddress *address, PgRights rights,
                            const PgSourceOptions *options);

/* No secret is sent before the collector has proved to be the one that its key pins. */
PgLink *pg_link_open(const PgLinkTarget *target, GError **error);
void pg_link_free(PgLink *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgLink, pg_link_free)

gboolean pg_link_send(PgLink *link, const Pagein__Frame *frame, GError **error);

/* Waits for a frame other than a Ping. A Refusal is a failure, and so is a long silence. */
Pagein__Frame *pg_link_receive(PgLink *link, GError **error);

/* The same, but NULL with no error if no frame has arrived. */
Pagein__Frame *pg_link_try_receive(PgLink *link, GError **error);

/* After pg_link_try_receive() gave nothing: waits for more input, or for `wake_fd`. */
gboolean pg_link_wait(PgLink *link, int wake_fd, GError **error);

/* The next frame, which must be of this kind. */
Pagein__Frame *pg_link_expect(PgLink *link, Pagein__Frame__BodyCase kind, GError **error);
