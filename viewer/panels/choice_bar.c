/*
 * Says which processes and range the tabs keep to, and leads back. It is hidden if none is chosen.
 */
#include "lib/report/value.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

#define MAX_NAMES 5

typedef struct {
    Session *session;
    GtkWidget *widget;
    GtkWidget *words;
} ChoiceBar;

static char *describe_processes(const Session *session)
{
    const GArray *spaces = session->filter ? session->filter->spaces : NULL;
    if (!spaces)
        return g_strdup("every process");
    if (spaces->len == 1)
        return text_process(session, g_array_index(spaces, uint32_t, 0));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < spaces->len && g_hash_table_size(seen) <= MAX_NAMES; i++) {
        const PgProcess *process =
            pg_model_process(session->run->head, g_array_index(spaces, uint32_t, i));
        if (process && g_hash_table_add(seen, (char *)pg_process_name(process)))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   g_hash_table_size(seen) > MAX_NAMES ? "…"
                                                                       : pg_process_name(process));
    }
    return pg_value_text(
        PG_PHRASE("{} processes ({})", pg_count(spaces->len), pg_text(names->str)));
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    const ChoiceBar *bar = data;
    const Session *session = bar->session;
    gboolean has_choice = session_model(session) && (session->filter || session->until_ns);
    gtk_widget_set_visible(bar->widget, has_choice);
    if (!has_choice)
        return;
    g_autofree char *processes = describe_processes(session);
    g_autofree char *range = text_range(session);
    label_take_text(bar->words, g_strdup_printf("Chosen: %s, over %s", processes, range));
}

GtkWidget *choice_bar_new(Session *session)
{
    ChoiceBar *bar = g_new0(ChoiceBar, 1);
    bar->session = session;
    bar->widget = widget_with_class(bar_new(), "tinted");
    box_add(bar->widget,
            text_button_new("Show everything", G_CALLBACK(session_show_everything), session),
            FALSE);
    bar->words = box_add(bar->widget, label_new(NULL, NULL), TRUE);
    session_watch(session, CHANGE_FILTER | CHANGE_RANGE, on_change, bar);
    return widget_hidden(bar->widget);
}
