#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "lib/base/error.h"
#include "lib/net/remote_source.h"
#include "lib/net/upload.h"
#include "lib/recording/bounds.h"
#include "lib/recording/item.h"

/* Sends the run's batches and its end, and waits until the collector has committed them all. */
static gboolean send_all(PgUpload *upload, PgSource *source, GError **error)
{
    g_autoptr(GError) failure = NULL;
    for (const Pagein__Frame *frame; (frame = pg_source_next(source, &failure));) {
        if (frame->body_case == PG_FRAME(CHECKPOINT) &&
            frame->checkpoint->batch_count > upload->sent_batch_count)
            return pg_fail(error, PG_ERROR_REFUSED,
                           "retention cut this run, and a collector takes one only from its "
                           "start; read the file itself");
        if ((frame->body_case == PG_FRAME(BATCH) || frame->body_case == PG_FRAME(END)) &&
            !(pg_upload_send(upload, frame, error) && pg_upload_collect(upload, error)))
            return FALSE;
    }
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    return pg_upload_await(upload, error);
}

static int push(PgSource *source, const PgConnectionTarget *target, GError **error)
{
    const char *name = pg_source_name(source);
    if (pg_source_header(source)->id.len != PG_RUN_ID_BYTES)
        return pg_fail(error, PG_ERROR_DAMAGED,
                       "cannot push %s: its header, which names the run, is missing", name);
    g_auto(PgUpload) upload = {0};
    gboolean opened = pg_upload_open(&upload, target, pg_source_header(source), error);
    gboolean was_complete = upload.committed.ended;
    uint64_t missing_count = upload.committed.missing_event_count;
    if (!opened || (!was_complete && !send_all(&upload, source, error))) {
        g_prefix_error(error, "cannot push %s to %s: ", name, target->address.text);
        return 1;
    }

    g_autofree char *url = pg_url_new(&target->address, upload.committed.run);
    puts(url);
    if (missing_count) {
        pg_say("%s has gaps of %" PRIu64 " events, which a push cannot fill; if %s has them, "
               "`pagein rm` the run and push again",
               url, missing_count, name);
        return 1;
    }
    if (was_complete)
        pg_say("the collector has all of %s already", name);
    if (upload.committed.ended && !upload.missing_batch_count)
        return 0;
    g_autofree char *damage = pg_source_damage(source);
    if (damage)
        pg_say("%s, and the collector has those", damage);
    else
        pg_say("%s is still being written; push it again once it is complete", name);
    return damage != NULL;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *host = NULL;
    PgSourceOptions connection = {0};
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &host, "The collector (default: localhost)",
         "HOST[:PORT]"},
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, options, &connection, 1, 1, error);
    PgAddress address;
    if (!operands || !pg_address_parse(host ? host : "localhost", &address, error))
        return 1;
    g_autoptr(PgSource) source = pg_source_open(operands[0], NULL, error);
    PgConnectionTarget target = pg_connection_target(&address, PG_MAY_SEND, &connection);
    return source ? push(source, &target, error) : 1;
}

const CliCommand cli_push = {
    .name = "push",
    .operands = "FILE",
    .summary = "Send a recording to a collector",
    .details = "Sends only what the collector lacks of the run, and prints the run's SOURCE.\n\n"
               "Example:\n"
               "  pagein push startup.pagein --host lab\n",
    .run = run,
};
