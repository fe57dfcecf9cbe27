#include "lib/producer/delivery.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/producer/uplink.h"
#include "lib/recording/bytes.h"
#include "lib/recording/frame.h"
#include "lib/recording/output.h"
#include "lib/recording/recording.h"

/* A run that is smaller than this, and whose collector is there, never touches the disk. */
#define SPILL_BYTES (1u << 20)
#define RETRY_US (100 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    PgSpool *spool;  /* This is NULL if the run does not go to this destination. */
    GError *failure; /* The error of the latest flush, or NULL if it succeeded. */
} Destination;

struct PgDelivery {
    void (*say)(const char *message, void *data);
    void *say_data;
    char *folder; /* the working directory at the start */
    char *name;   /* the file name for a recording that has to be left behind */
    gint64 retry_us;
    gboolean choked;

    Destination file;
    char *path; /* This is NULL if the recording goes to a descriptor. */

    Destination collector;
    PgConnectionTarget target;
    PgUplink *uplink;
};

static void report(const char *message, void *data)
{
    const PgDelivery *delivery = data;
    if (delivery->say)
        delivery->say(message, delivery->say_data);
    else
        pg_say("%s", message);
}

G_GNUC_PRINTF(2, 3) static void say(PgDelivery *delivery, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    report(message, delivery);
}

static char *name_after(const Pagein__RunHeader *header)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    uint32_t id;
    memcpy(&id, header->id.data, sizeof id);
    return g_strdup_printf("run-%s-%08x.pagein", time, GUINT32_FROM_BE(id));
}

PgDelivery *pg_delivery_new(const Pagein__RunHeader *header, const PgProducerOptions *options,
                            GError **error)
{
    PgConnectionTarget target = {.rights = PG_MAY_SEND, .insecure = options->insecure};
    if (options->host && !pg_address_parse(options->host, &target.address, error))
        return NULL;
    g_autoptr(GBytes) encoded =
        pg_frame_encode(&PG_FRAME_OF(HEADER, header, (Pagein__RunHeader *)header));
    PgSpool *file = NULL;
    g_auto(GStrv) command =
        options->is_own_command ? NULL : pg_bytes_dup_all(header->command, header->n_command);
    if (options->path &&
        (!pg_recording_check_output(options->path, (const char *const *)command, error) ||
         !(file = pg_spool_new_file(options->path, encoded, error))))
        return NULL;

    PgDelivery *delivery = g_new0(PgDelivery, 1);
    delivery->say = options->say;
    delivery->say_data = options->say_data;
    delivery->folder = g_get_current_dir();
    delivery->name = name_after(header);
    delivery->file.spool = file;
    if (options->path && pg_output_descriptor(options->path) < 0)
        delivery->path = g_canonicalize_filename(options->path, delivery->folder);
    if (options->key_file) {
        g_autofree char *key_file = g_canonicalize_filename(options->key_file, delivery->folder);
        target.key_file = g_intern_string(key_file);
    }
    if (options->host) {
        delivery->target = target;
        delivery->collector.spool = pg_spool_new_temporary(delivery->name, encoded);
        delivery->uplink =
            pg_uplink_new(&target, header, delivery->collector.spool, report, delivery);
    }
    return delivery;
}

static void flush(PgDelivery *delivery, Destination *destination, gboolean worth_saying)
{
    gboolean failed_before = destination->failure != NULL;
    g_autoptr(GError) failure = NULL;
    gboolean flushed = pg_spool_flush(destination->spool, &failure);
    if (!flushed && !worth_saying)
        return;
    if (!flushed && !failed_before)
        say(delivery, "%s; keeping the run in memory while that lasts", failure->message);
    else if (flushed && failed_before)
        say(delivery, "there is room for the run on disk again");
    g_clear_error(&destination->failure);
    destination->failure = g_steal_pointer(&failure);
}

static void flush_all(PgDelivery *delivery)
{
    PgSpool *file = delivery->file.spool;
    PgSpool *spool = delivery->collector.spool;
    if (file)
        flush(delivery, &delivery->file, TRUE);
    if (spool) {
        gboolean away = pg_uplink_is_away(delivery->uplink);
        if (away || pg_spool_memory_bytes(spool) >= SPILL_BYTES)
            flush(delivery, &delivery->collector, away || pg_spool_is_choked(spool));
    }
    delivery->choked = (file || spool) && (!file || pg_spool_is_choked(file)) &&
                       (!spool || pg_spool_is_choked(spool));
    delivery->retry_us = g_get_monotonic_time() + RETRY_US;
}

void pg_delivery_add(PgDelivery *delivery, const Pagein__Frame *frame)
{
    g_autoptr(GBytes) encoded = pg_frame_encode(frame);
    /* The RunEnd is never left out, since its counts tell readers how much is missing. */
    gboolean is_end = frame->body_case == PG_FRAME(END);
    if (delivery->file.spool)
        pg_spool_append(delivery->file.spool, encoded, is_end);
    if (delivery->uplink) {
        pg_spool_append(delivery->collector.spool, encoded, is_end);
        pg_uplink_wake(delivery->uplink);
    }
    if (!is_end)
        flush_all(delivery);
}

void pg_delivery_tick(PgDelivery *delivery)
{
    if (g_get_monotonic_time() >= delivery->retry_us)
        flush_all(delivery);
}

gboolean pg_delivery_is_choked(const PgDelivery *delivery)
{
    return delivery->choked;
}

static gboolean finish_file(PgDelivery *delivery)
{
    PgSpool *spool = delivery->file.spool;
    g_autoptr(GError) failure = NULL;
    if (pg_spool_flush(spool, &failure)) {
        if (!pg_spool_has_dropped(spool))
            return TRUE;
        say(delivery, "%s lacks what came while the disk was full; reading it says how much",
            delivery->path ?: "the recording");
        return FALSE;
    }
    g_autofree char *name = g_strconcat("saved-", delivery->name, NULL);
    g_autofree char *copy = pg_spool_save(spool, delivery->folder, name, NULL);
    if (copy)
        say(delivery, "%s; the run is saved in %s instead", failure->message, copy);
    else
        say(delivery, "%s; the end of the run is missing from it", failure->message);
    return FALSE;
}

static char *push_command(const PgConnectionTarget *target, const char *path)
{
    const char *words[8] = {"pagein", "push", path, "--host", target->address.text};
    if (target->insecure) {
        words[5] = "--insecure";
    } else if (target->key_file) {
        words[5] = "--key-file";
        words[6] = target->key_file;
    }
    return pg_printable_command(words);
}

static gboolean finish_collector(PgDelivery *delivery, gboolean file_is_whole)
{
    PgSpool *spool = delivery->collector.spool;
    const char *host = delivery->target.address.text;
    g_autoptr(GError) failure = NULL;
    if (pg_uplink_finish(delivery->uplink, &failure)) {
        if (!pg_spool_has_dropped(spool))
            return TRUE;
        say(delivery, "the run on %s lacks what came while the disk here was full", host);
        return FALSE;
    }

    g_autoptr(GError) unsaved = NULL;
    g_autofree char *path = file_is_whole
                                ? g_strdup(delivery->path)
                                : pg_spool_save(spool, delivery->folder, delivery->name, &unsaved);
    if (!path) {
        say(delivery, "cannot send the run to %s: %s; nor save it: %s", host, failure->message,
            unsaved->message);
        return FALSE;
    }
    g_autofree char *command = push_command(&delivery->target, path);
    say(delivery, "cannot send the run to %s: %s; %s saved in %s, and `%s` sends it later", host,
        failure->message,
        file_is_whole || pg_spool_start(spool) == 0 ? "it is" : "the part that is not there is",
        path, command);
    return file_is_whole || !pg_spool_has_dropped(spool);
}

static void destination_clear(Destination *destination)
{
    g_clear_pointer(&destination->spool, pg_spool_free);
    g_clear_error(&destination->failure);
}

gboolean pg_delivery_finish(PgDelivery *delivery)
{
    gboolean whole = !delivery->file.spool || finish_file(delivery);
    destination_clear(&delivery->file);
    if (delivery->uplink)
        whole &=
            finish_collector(delivery, whole && delivery->path &&
                                           g_file_test(delivery->path, G_FILE_TEST_IS_REGULAR));
    destination_clear(&delivery->collector);
    g_free(delivery->folder);
    g_free(delivery->name);
    g_free(delivery->path);
    g_free(delivery);
    return whole;
}
