/* The runs of the collector that the open run comes from, newest first. A click opens one. */
#include <inttypes.h>

#include "lib/base/printable.h"
#include "lib/net/address.h"
#include "lib/net/run_list.h"
#include "lib/recording/bytes.h"
#include "viewer/data/run_watch.h"
#include "viewer/data/sources.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

enum {
    NUMBER,
    COMMAND,
    EVENTS
};

static const Column columns[] = {
    {"Run", 52, COLUMN_CHIP},
    {"Command", 100, COLUMN_WIDE},
    {"Events", 62, COLUMN_NUMBER},
    {NULL, 0, 0},
};

typedef struct {
    Session *session;
    GtkWidget *widget;
    Table *table;
    char *host;
    RunWatch *watch;
    GPtrArray *runs; /* This is NULL until the collector has listed them. */
    uint64_t wanted;
} RunList;

static const Pagein__RunInfo *run_at(const RunList *list, guint row)
{
    return list->runs->pdata[list->runs->len - 1 - row];
}

static char *text_of(void *data, guint row, guint column)
{
    const Pagein__RunInfo *run = run_at(data, row);
    if (column == NUMBER)
        return g_strdup_printf("%" PRIu64, run->run);
    if (column == EVENTS)
        return text_rounded((double)run->event_count);
    g_auto(GStrv) words = pg_bytes_dup_all(run->header->command, run->header->n_command);
    g_autofree char *label =
        pg_bytes_dup(run->header->label.len ? run->header->label : run->header->host);
    g_autofree char *name =
        run->header->label.len || !words[0] ? pg_printable(label) : pg_printable_basename(words[0]);
    gboolean is_complete = run->state == PAGEIN__RUN_INFO__STATE__COMPLETE;
    return is_complete ? g_steal_pointer(&name)
                       : g_strdup_printf("%s (%s)", name, pg_run_state_name(run->state));
}

static Colour colour_of(void *data, guint row, const Palette *palette)
{
    const Pagein__RunInfo *run = run_at(data, row);
    return palette
        ->tones[run->state == PAGEIN__RUN_INFO__STATE__LIVE                           ? TONE_GOOD
                : run->state == PAGEIN__RUN_INFO__STATE__COMPLETE && !run->lost_count ? TONE_OTHER
                                                                                      : TONE_LOSS];
}

/* Returns the row of the run that is open, or G_MAXUINT if it is not listed. */
static guint open_row(const RunList *list)
{
    const PgModel *model = session_model(list->session);
    for (guint row = 0; model && list->runs && row < list->runs->len; row++) {
        ProtobufCBinaryData id = run_at(list, row)->header->id;
        if (id.len && pg_bytes_equal(id, model->header->id))
            return row;
    }
    return G_MAXUINT;
}

static gboolean open_wanted(void *data)
{
    const RunList *list = data;
    PgAddress address;
    if (list->host && pg_address_parse(list->host, &address, NULL)) {
        g_autofree char *url = pg_url_new(&address, list->wanted);
        session_open(list->session, url);
    }
    return G_SOURCE_REMOVE;
}

static void on_chosen(void *data, guint row)
{
    RunList *list = data;
    list->wanted = run_at(list, row)->run;
    if (row != open_row(list))
        g_idle_add(open_wanted, list); /* A run cannot be opened under the lock. */
}

static void on_listed(GPtrArray *runs, void *data)
{
    RunList *list = data;
    SESSION_LOCK(list->session);
    g_clear_pointer(&list->runs, g_ptr_array_unref);
    list->runs = runs ? g_ptr_array_ref(runs) : NULL;
    list->session->awaits_runs = FALSE;
    table_set_count(list->table, runs ? runs->len : 0);
    table_mark(list->table, open_row(list));
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    RunList *list = data;
    Session *session = list->session;
    g_autofree char *host = session->run ? source_host(session->run->source) : NULL;
    /* If no list has come so far, the watch starts again: the user may be trying another key. */
    if (g_strcmp0(host, list->host) != 0 || (!list->runs && !session->names)) {
        g_clear_pointer(&list->watch, run_watch_stop);
        on_listed(NULL, list);
        g_free(list->host);
        list->host = g_steal_pointer(&host);
        list->watch =
            list->host ? run_watch_start(list->host, &session->options, on_listed, list) : NULL;
        session->awaits_runs = list->watch != NULL;
    }
    gtk_widget_set_visible(list->widget, list->host != NULL);
    if (session_model(session))
        table_mark(list->table, open_row(list));
}

GtkWidget *run_list_new(Session *session)
{
    RunList *list = g_new0(RunList, 1);
    list->session = session;
    list->widget = column_new();
    list->table =
        table_new(session, "Runs", columns,
                  &(Rows){.text = text_of, .colour = colour_of, .chosen = on_chosen, .data = list});
    GtkWidget *bar = box_add(list->widget, widget_with_class(bar_new(), "tall"), FALSE);
    box_add(bar, label_new("Runs", "heading"), TRUE);
    box_add(list->widget, table_widget(list->table), TRUE);
    session_watch(session, CHANGE_RUN, on_change, list);
    return widget_hidden(list->widget);
}
