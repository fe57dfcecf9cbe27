#include "lib/net/run_list.h"

#include "lib/base/error.h"
#include "lib/net/reader_connection.h"
#include "lib/recording/frame.h"
#include "lib/recording/item.h"

struct PgRunList {
    PgReaderConnection reader;
    uint64_t limit;
};

static gboolean request(PgConnection *connection, void *data, GError **error)
{
    const PgRunList *list = data;
    Pagein__ListRuns ask = PAGEIN__LIST_RUNS__INIT;
    ask.watch = list->reader.options.follow;
    ask.limit = list->limit;
    return pg_connection_send(connection, &PG_FRAME_OF(LIST_RUNS, list_runs, &ask), error);
}

PgRunList *pg_run_list_open(const char *host, uint64_t limit, const PgSourceOptions *options,
                            GError **error)
{
    PgAddress address;
    if (!pg_address_parse(host, &address, error))
        return NULL;
    g_autoptr(PgRunList) list = g_new0(PgRunList, 1);
    list->limit = limit;
    if (pg_reader_connection_open(&list->reader, &address, options, error) &&
        request(list->reader.connection, list, error))
        return g_steal_pointer(&list);
    g_prefix_error(error, "cannot list the runs on %s: ", address.text);
    return NULL;
}

void pg_run_list_free(PgRunList *list)
{
    pg_reader_connection_clear(&list->reader);
    g_free(list);
}

static void run_info_free(void *info)
{
    pagein__run_info__free_unpacked(info, NULL);
}

static GPtrArray *receive(PgConnection *connection, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(run_info_free);
    for (gboolean more = TRUE; more;) {
        g_autoptr(Pagein__Frame) frame =
            pg_connection_expect(connection, PG_FRAME(RUN_LIST), error);
        if (!frame)
            return NULL;
        Pagein__RunList *part = frame->run_list;
        for (size_t i = 0; i < part->n_runs; i++)
            if (part->runs[i]->header)
                g_ptr_array_add(runs, g_steal_pointer(&part->runs[i]));
        more = part->more;
    }
    for (guint low = 0, high = runs->len; low + 1 < high; low++, high--) {
        void *newer = runs->pdata[low];
        runs->pdata[low] = runs->pdata[high - 1];
        runs->pdata[high - 1] = newer;
    }
    return g_steal_pointer(&runs);
}

GPtrArray *pg_run_list_next(PgRunList *list, GError **error)
{
    GError *failure = NULL;
    do {
        failure = NULL;
        if (!list->reader.connection) {
            pg_fail(&failure, PG_ERROR_NETWORK, "the connection has ended");
            continue;
        }
        GPtrArray *runs = receive(list->reader.connection, &failure);
        if (runs) {
            pg_reader_connection_note_progress(&list->reader);
            return runs;
        }
    } while (pg_reader_connection_recover(&list->reader, failure, request, list, error));
    g_prefix_error(error, "cannot list the runs on %s: ", list->reader.target.address.text);
    return NULL;
}

const char *pg_run_state_name(Pagein__RunInfo__State state)
{
    static const char *const names[] = {"live", "complete", "interrupted"};
    return (size_t)state < G_N_ELEMENTS(names) ? names[state] : "unknown";
}

uint64_t pg_run_remove(const char *host, uint64_t run, const PgSourceOptions *options,
                       GError **error)
{
    PgAddress address;
    if (!pg_address_parse(host, &address, error))
        return 0;
    PgConnectionTarget target = pg_connection_target(&address, PG_MAY_REMOVE, options);
    Pagein__RemoveRun remove = PAGEIN__REMOVE_RUN__INIT;
    remove.run = run;
    g_autoptr(PgConnection) connection = pg_connection_open(&target, error);
    g_autoptr(Pagein__Frame) answer = NULL;
    if (connection &&
        pg_connection_send(connection, &PG_FRAME_OF(REMOVE_RUN, remove_run, &remove), error))
        answer = pg_connection_expect(connection, PG_FRAME(RUN_INFO), error);
    if (answer)
        return answer->run_info->run;
    g_autofree char *url = pg_url_new(&address, run);
    g_prefix_error(error, "cannot remove %s: ", url);
    return 0;
}
