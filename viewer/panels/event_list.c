/* The events that lead up to the moment, newest last. */
#include <inttypes.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/recording/facts.h"
#include "lib/report/value.h"
#include "viewer/data/page.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

enum {
    TIME,
    PROCESS,
    KIND,
    DUE_TO, /* This is the access behind a fault or a touch, or the reason for an eviction. */
    ADDRESS,
    MAPPING,
    CODE
};

static const Column columns[] = {
    {"Time", 100, COLUMN_NUMBER},    {"Process", 100, 0},
    {"Event", 108, COLUMN_CHIP},     {"Due to", 94, 0},
    {"Address", 118, COLUMN_NUMBER}, {"In", 84, 0},
    {"Code", 60, COLUMN_WIDE},       {NULL, 0, 0},
};

typedef struct {
    Session *session;
    Table *table;
    GtkWidget *count;
    GArray *events;  /* This copy of the session's events stands still while the user reads it. */
    uint64_t marked; /* This is the position after the event that the user chose, or 0. */
    gboolean is_stale;
    gboolean follows; /* The end was in view when the list last changed. */
} EventList;

static const Event *event_at(const EventList *list, guint row)
{
    return &g_array_index(list->events, Event, row);
}

static char *describe_kind(const Session *session, const PgItem *item)
{
    const PgEvent *event = &item->event;
    if (event->cause)
        return g_strdup_printf("%s: %s", pg_kind_name(item->kind), pg_cause_name(event->cause));
    return event->extra_pages
               ? g_strdup_printf("%s ×%u", text_kind(session, item->kind), event->extra_pages + 1)
               : g_strdup(text_kind(session, item->kind));
}

static char *text_of(void *data, guint row, guint column)
{
    const EventList *list = data;
    const Session *session = list->session;
    const Event *event = event_at(list, row);
    const PgEvent *fields = &event->item.event;
    const PgFile *file = pg_model_file(session->run->head, fields->file);
    switch (column) {
    case TIME:
        return text_time(session, event->item.time_ns);
    case PROCESS:
        return text_process(session, event->item.space);
    case KIND:
        return describe_kind(session, &event->item);
    case DUE_TO:
        return g_strdup(fields->reason ? pg_reason_name(fields->reason)
                                       : pg_access_name(fields->access));
    case ADDRESS:
        if (fields->count)
            return pg_value_text(PG_PHRASE("{} counted", pg_count(fields->count)));
        return fields->address     ? g_strdup_printf("0x%" PRIx64, fields->address)
               : fields->frame     ? g_strdup_printf("frame 0x%" PRIx64, fields->frame)
               : fields->swap_slot ? g_strdup_printf("slot %" PRIu64, fields->swap_slot)
                                   : NULL;
    case MAPPING:
        if (pg_is_unplaced_swap_out(session->run->head, &event->item))
            return NULL;
        return file && !fields->address ? pg_printable_basename(file->path)
                                        : text_mapping(session, event, fields->address);
    default:
        return text_code(session, event, fields->ip);
    }
}

static Colour colour_of(void *data, guint row, const Palette *palette)
{
    const PgItem *item = &event_at(data, row)->item;
    return palette->tones[tone_of_event(item->kind, item->event.access)];
}

static void on_chosen(void *data, guint row)
{
    EventList *list = data;
    const Event *event = event_at(list, row);
    Place place = {0};
    for (PlaceKind kind = PLACE_PAGE; kind <= PLACE_SLOT && !place.kind; kind++)
        place = place_of_event(list->session->run->head, &event->item, kind);
    list->marked = event->position + 1;
    session_select(list->session, place);
}

static void on_activated(void *data, guint row)
{
    playhead_go_to_event(((EventList *)data)->session, event_at(data, row));
}

static void refill(EventList *list)
{
    const Session *session = list->session;
    const Event *recent = (const Event *)session->recent->data;
    guint first = 0;
    while (first < session->recent->len && recent[first].item.time_ns < session->from_ns)
        first++;
    guint count = session->recent->len - first;
    g_array_set_size(list->events, 0);
    if (count)
        g_array_append_vals(list->events, recent + first, count);
    table_set_count(list->table, count);
    if (count) {
        g_autofree char *latest = text_time(session, event_at(list, count - 1)->item.time_ns);
        table_make_room(list->table, TIME, latest);
    }
    guint marked = count;
    while (marked-- > 0 && event_at(list, marked)->position + 1 != list->marked)
        continue;
    table_mark(list->table, marked);
    table_show_row(list->table, count - 1);

    g_autofree char *number = pg_format_count(count);
    label_take_text(list->count, g_strdup_printf(session->recent_is_all || first || !count
                                                     ? "%s up to this moment"
                                                     : "the last %s up to this moment",
                                                 number));
    list->is_stale = FALSE;
}

static void on_change(void *data, Change changes)
{
    EventList *list = data;
    const Session *session = list->session;
    list->is_stale |= (changes & (CHANGE_RECENT | CHANGE_RANGE)) != 0;
    if (changes & CHANGE_RUN)
        list->marked = 0;
    /* Rows would slide away under someone who has scrolled back in a live run. */
    gboolean is_being_read = session->run && session->run->state == RUN_LIVE &&
                             session->following && list->follows && !table_shows_end(list->table);
    list->follows = !(changes & (CHANGE_FILTER | CHANGE_RANGE)) &&
                    (list->follows || table_shows_end(list->table));
    if (changes & CHANGE_RUN ||
        (changes & (CHANGE_SLOW | CHANGE_RANGE) && list->is_stale && !is_being_read)) {
        refill(list);
        list->follows = FALSE;
    }
}

GtkWidget *event_list_new(Session *session)
{
    EventList *list = g_new0(EventList, 1);
    list->session = session;
    list->events = g_array_new(FALSE, FALSE, sizeof(Event));
    list->table = table_new(session, "Events", columns,
                            &(Rows){.text = text_of,
                                    .colour = colour_of,
                                    .chosen = on_chosen,
                                    .activated = on_activated,
                                    .data = list});
    GtkWidget *widget = column_new();
    GtkWidget *bar = box_add(widget, bar_new(), FALSE);
    box_add(bar, label_new("Events", "heading"), FALSE);
    list->count = box_add(bar, label_new(NULL, "dim-label"), TRUE);
    box_add(widget, table_widget(list->table), TRUE);
    session_watch(session, CHANGE_RECENT | CHANGE_SLOW | CHANGE_RANGE | CHANGE_FILTER, on_change,
                  list);
    return widget;
}
