/* The part of the start page that records a command, or a process that is already running. */
#include <string.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "viewer/data/recorder.h"
#include "viewer/data/running.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

#define LIST_HEIGHT 190

enum {
    PID,
    MEMORY,
    COMMAND
};

static const Column columns[] = {
    {"PID", 68, COLUMN_NUMBER},
    {"Memory", 78, COLUMN_NUMBER},
    {"Command", 100, COLUMN_WIDE},
    {NULL, 0, 0},
};

typedef struct {
    Session *session;
    GtkWidget *command;
    GtkWidget *folder;
    GtkWidget *under_valgrind;
    GtkWidget *with_stacks;
    GtkWidget *search;
    GtkWidget *attach;
    GtkWidget *error;
    Table *table;
    GArray *running; /* This is an array of Running. It is NULL until it has been read. */
    GPtrArray *rows; /* These are the Running that match the search. */
} RecordForm;

static gboolean is_on(GtkWidget *button)
{
    return gtk_toggle_button_get_active(GTK_TOGGLE_BUTTON(button));
}

static void start(const RecordForm *form, RecordingPlan plan)
{
    g_autoptr(GError) error = NULL;
    plan.with_stacks = is_on(form->with_stacks);
    recorder_start(form->session, &plan, &error);
    label_show_text(form->error, error ? pg_printable(error->message) : NULL);
}

static void record_command(const RecordForm *form)
{
    g_autofree char *folder = gtk_file_chooser_get_filename(GTK_FILE_CHOOSER(form->folder));
    start(form, (RecordingPlan){.command = gtk_entry_get_text(GTK_ENTRY(form->command)),
                                .folder = folder,
                                .under_valgrind = is_on(form->under_valgrind)});
}

static void record_row(void *data, guint row)
{
    const RecordForm *form = data;
    if (row < form->rows->len)
        start(form, (RecordingPlan){.pid = ((const Running *)form->rows->pdata[row])->pid});
}

static void record_marked_row(RecordForm *form)
{
    record_row(form, table_marked_row(form->table));
}

static void on_chosen(void *data, guint row G_GNUC_UNUSED)
{
    gtk_widget_set_sensitive(((RecordForm *)data)->attach, TRUE);
}

static char *text_of(void *data, guint row, guint column)
{
    const Running *running = ((RecordForm *)data)->rows->pdata[row];
    return column == PID      ? g_strdup_printf("%d", running->pid)
           : column == MEMORY ? pg_format_size(running->resident_bytes)
                              : g_strdup(running->command);
}

static void fill_rows(RecordForm *form)
{
    const char *search = gtk_entry_get_text(GTK_ENTRY(form->search));
    table_set_count(form->table, 0);
    g_ptr_array_set_size(form->rows, 0);
    for (guint i = 0; form->running && i < form->running->len; i++) {
        Running *running = &g_array_index(form->running, Running, i);
        g_autofree char *pid = g_strdup_printf("%d", running->pid);
        if (strcasestr(running->command, search) || strcmp(pid, search) == 0)
            g_ptr_array_add(form->rows, running);
    }
    table_set_count(form->table, form->rows->len);
    gtk_widget_set_sensitive(form->attach, FALSE);
}

static void read_processes(GTask *task, void *source G_GNUC_UNUSED, void *data G_GNUC_UNUSED,
                           GCancellable *cancel G_GNUC_UNUSED)
{
    g_task_return_pointer(task, running_list(), (GDestroyNotify)g_array_unref);
}

static void take_processes(GObject *source G_GNUC_UNUSED, GAsyncResult *result, void *data)
{
    RecordForm *form = data;
    GArray *old = form->running;
    form->running = g_task_propagate_pointer(G_TASK(result), NULL);
    fill_rows(form);
    g_clear_pointer(&old, g_array_unref);
}

static void refresh(RecordForm *form)
{
    g_autoptr(GTask) task = g_task_new(NULL, NULL, take_processes, form);
    g_task_run_in_thread(task, read_processes);
}

static void add_command_form(RecordForm *form, GtkWidget *column)
{
    form_add_section(column, "Record a command",
                     "No shell reads it; for pipes and the like, use sh -c '…'");
    GtkWidget *row = form_add_row(column);
    form->command = box_add(row, gtk_entry_new(), TRUE);
    gtk_entry_set_placeholder_text(GTK_ENTRY(form->command), "python3 -c 'import json'");
    widget_set_name(form->command, "Command to record");
    g_signal_connect_swapped(form->command, "activate", G_CALLBACK(record_command), form);
    box_add(row,
            widget_with_class(text_button_new("Record", G_CALLBACK(record_command), form),
                              "suggested-action"),
            FALSE);

    row = form_add_row(column);
    box_add(row, gtk_label_new("In the folder"), FALSE);
    form->folder = box_add(row,
                           gtk_file_chooser_button_new("Choose where the command runs",
                                                       GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER),
                           TRUE);
    g_autofree char *here = g_get_current_dir();
    gtk_file_chooser_set_filename(GTK_FILE_CHOOSER(form->folder), here);
    widget_set_name(form->folder, "Folder");
    form->with_stacks = box_add(row, gtk_check_button_new_with_label("With stacks"), FALSE);
    gtk_toggle_button_set_active(GTK_TOGGLE_BUTTON(form->with_stacks), TRUE);

    row = form_add_row(column);
    GtkWidget *native =
        box_add(row, gtk_radio_button_new_with_label(NULL, "Page faults, at native speed"), FALSE);
    form->under_valgrind = box_add(row,
                                   gtk_radio_button_new_with_label_from_widget(
                                       GTK_RADIO_BUTTON(native), "First touches, under Valgrind"),
                                   FALSE);
}

static void add_process_form(RecordForm *form, GtkWidget *column)
{
    form_add_section(column, "Record a running process",
                     "Its children are recorded too. This needs root’s rights.");
    GtkWidget *row = form_add_row(column);
    form->search = box_add(row, gtk_search_entry_new(), TRUE);
    gtk_entry_set_placeholder_text(GTK_ENTRY(form->search), "Command or PID");
    widget_set_name(form->search, "Find a process");
    g_signal_connect_swapped(form->search, "changed", G_CALLBACK(fill_rows), form);
    box_add(row,
            icon_button_new("view-refresh-symbolic", "List the processes again",
                            G_CALLBACK(refresh), form),
            FALSE);
    form->attach =
        box_add(row, text_button_new("Record process", G_CALLBACK(record_marked_row), form), FALSE);
    gtk_widget_set_sensitive(form->attach, FALSE);
    form->table = table_new(
        form->session, "Running processes", columns,
        &(Rows){.text = text_of, .chosen = on_chosen, .activated = record_row, .data = form});
    g_object_set(box_add(column, table_widget(form->table), FALSE), "height-request", LIST_HEIGHT,
                 "shadow-type", GTK_SHADOW_IN, NULL);
}

GtkWidget *record_form_new(Session *session)
{
    RecordForm *form = g_new0(RecordForm, 1);
    *form = (RecordForm){.session = session, .rows = g_ptr_array_new()};
    GtkWidget *column = form_new();
    add_command_form(form, column);
    form->error = box_add(column, widget_hidden(paragraph_new(NULL, "warnings")), FALSE);
    add_process_form(form, column);
    g_signal_connect_swapped(column, "map", G_CALLBACK(refresh), form);
    return column;
}
