#include "viewer/tabs/finding_cards.h"

#include "lib/base/printable.h"
#include "lib/report/value.h"
#include "viewer/data/text.h"
#include "viewer/widgets/widgets.h"

#define MAX_CARDS 100
#define SHOWN_FRAMES 12

/*
 * A card is kept when the findings change, so that a live run takes away neither focus nor
 * evidence.
 */
typedef struct {
    GtkWidget *row;
    GtkWidget *title;
    GtkWidget *cost;
    GtkWidget *text;
    GtkWidget *advice;
    GtkWidget *commands;
    GtkWidget *toggle;
    GtkWidget *evidence;
} Card;

struct FindingCards {
    Session *session;
    GCallback resized;
    void *data;
    GtkWidget *widget;
    GtkWidget *content;
    GtkWidget *verdict;
    GtkWidget *list;
    GtkWidget *remarks;
    GArray *cards; /* Card */
    const PgFindings *findings;
};

static void add_card(FindingCards *cards)
{
    Card card = {.row = widget_with_class(gtk_list_box_row_new(), "card")};
    GtkWidget *column = gtk_box_new(GTK_ORIENTATION_VERTICAL, 3);
    gtk_container_add(GTK_CONTAINER(card.row), column);
    GtkWidget *top = form_add_row(column);
    g_autofree char *number = g_strdup_printf("%u", cards->cards->len + 1);
    GtkWidget *badge = box_add(top, widget_with_class(gtk_label_new(number), "badge"), FALSE);
    gtk_widget_set_valign(badge, GTK_ALIGN_CENTER);
    card.title = box_add(top, label_new(NULL, "figure"), FALSE);
    card.cost = box_add(top, label_new(NULL, "dim-label"), TRUE);
    card.toggle = box_add(
        top,
        g_object_new(GTK_TYPE_TOGGLE_BUTTON, "label", "Evidence", "focus-on-click", FALSE, NULL),
        FALSE);
    card.text = box_add(column, paragraph_new(NULL, "prose"), FALSE);
    card.advice = box_add(column, paragraph_new(NULL, "advice"), FALSE);
    card.commands = box_add(column, widget_hidden(paragraph_new(NULL, "commands")), FALSE);
    g_object_set(card.commands, "selectable", TRUE, "can-focus", FALSE, NULL);
    card.evidence = box_add(column, widget_hidden(paragraph_new(NULL, "evidence")), FALSE);
    g_object_set(card.evidence, "selectable", TRUE, "can-focus", FALSE, NULL);
    g_object_bind_property(card.toggle, "active", card.evidence, "visible", G_BINDING_DEFAULT);
    g_signal_connect_swapped(card.toggle, "toggled", cards->resized, cards->data);
    gtk_widget_show_all(card.row);
    gtk_container_add(GTK_CONTAINER(cards->list), card.row);
    g_array_append_val(cards->cards, card);
}

static void append_line(GString *text, PgValue line)
{
    g_string_append(text, text->len ? "\n" : "");
    pg_value_append(text, &line, FALSE);
}

static void append_stack(GString *text, const PgGrownStack *stack)
{
    append_line(text, PG_PHRASE("• {} of {} {} came from", pg_size(stack->size_bytes),
                                pg_text(stack->name), pg_id(stack->pid)));
    for (uint32_t i = 0; i < MIN(stack->depth, SHOWN_FRAMES); i++) {
        g_autofree char *frame = text_frame(stack->frames[i]);
        g_string_append_printf(text, "%s%s", i ? " ← " : " ", frame);
    }
    g_string_append(text, !stack->depth                 ? " unknown code"
                          : stack->depth > SHOWN_FRAMES ? " ← …"
                                                        : "");
}

static void fill_card(const Card *card, const PgFinding *finding, gboolean is_live)
{
    label_take_text(card->title, g_strdup(pg_finding_kind_title(finding->kind)));
    gboolean has_wait = finding->knows_wait && finding->waited_ns;
    PgValue going_on = PG_PHRASE("{}still going on{}", pg_if(has_wait, pg_text(", and ")),
                                 pg_if(!is_live, pg_text(" at the end")));
    gboolean goes_on = finding->is_current && finding->kind != PG_FINDING_OOM_KILL;
    label_take_text(
        card->cost,
        pg_value_text(
            PG_PHRASE("{}{}", pg_if(has_wait, PG_PHRASE("{} waited", pg_time(finding->waited_ns))),
                      pg_if(goes_on, going_on))));
    label_take_text(card->text, pg_printable(finding->text));
    label_show_text(card->advice, finding->advice ? pg_printable(finding->advice) : NULL);
    GString *commands = g_string_new(NULL);
    for (guint i = 0; i < finding->commands->len; i++)
        append_line(commands, pg_text(finding->commands->pdata[i]));
    label_show_text(card->commands, g_string_free(commands, commands->len == 0));
    GString *evidence = g_string_new(NULL);
    for (guint i = 0; i < finding->evidence->len; i++)
        append_line(evidence, PG_PHRASE("• {}", pg_text(finding->evidence->pdata[i])));
    for (guint i = 0; i < finding->stacks->len; i++)
        append_stack(evidence, &g_array_index(finding->stacks, PgGrownStack, i));
    gtk_widget_set_sensitive(card->toggle, evidence->len > 0);
    label_take_text(card->evidence, g_string_free(evidence, FALSE));
    widget_set_name(card->row, pg_finding_kind_title(finding->kind));
}

void finding_cards_set(FindingCards *cards, const PgFindings *findings)
{
    cards->findings = findings;
    guint count = findings ? MIN(findings->list->len, MAX_CARDS) : 0;
    while (cards->cards->len < count)
        add_card(cards);
    for (guint i = count; i < cards->cards->len; i++)
        gtk_widget_destroy(g_array_index(cards->cards, Card, i).row);
    g_array_set_size(cards->cards, count);
    for (guint i = 0; i < count; i++)
        fill_card(&g_array_index(cards->cards, Card, i), findings->list->pdata[i],
                  cards->session->run->state == RUN_LIVE);
    gtk_widget_set_visible(cards->list, count > 0);
    label_show_text(cards->verdict,
                    findings && findings->verdict ? pg_printable(findings->verdict) : NULL);

    GString *remarks = g_string_new(NULL);
    if (findings && count < findings->list->len)
        append_line(
            remarks,
            PG_PHRASE("These are the first {} of {} findings; `pagein report --json` has them all.",
                      pg_count(count), pg_count(findings->list->len)));
    for (guint i = 0; findings && i < findings->remarks->len; i++)
        append_line(remarks, pg_text(findings->remarks->pdata[i]));
    label_show_text(cards->remarks, g_string_free(remarks, FALSE));
    finding_cards_mark(cards);
}

/* Returns the index of the chosen finding, or -1 if none is chosen. */
static int chosen_index(const FindingCards *cards)
{
    for (guint i = 0; session_model(cards->session) && i < cards->cards->len; i++)
        if (overview_is_chosen(cards->session, cards->findings->list->pdata[i]))
            return (int)i;
    return -1;
}

void finding_cards_mark(const FindingCards *cards)
{
    int chosen = chosen_index(cards);
    for (guint i = 0; i < cards->cards->len; i++)
        widget_set_class(g_array_index(cards->cards, Card, i).row, "chosen", (int)i == chosen);
}

void finding_cards_choose(const FindingCards *cards, guint index)
{
    overview_choose(cards->session, cards->findings->list->pdata[index]);
    if (index >= cards->cards->len)
        return;
    GtkWidget *row = g_array_index(cards->cards, Card, index).row;
    int y;
    if (gtk_widget_translate_coordinates(row, cards->content, 0, 0, NULL, &y))
        gtk_adjustment_clamp_page(
            gtk_scrolled_window_get_vadjustment(GTK_SCROLLED_WINDOW(cards->widget)), y,
            y + gtk_widget_get_allocated_height(row));
}

void finding_cards_step(const FindingCards *cards, int places)
{
    int chosen = chosen_index(cards);
    int wanted = chosen < 0 ? 0 : chosen + places;
    if (wanted >= 0 && (guint)wanted < cards->cards->len)
        finding_cards_choose(cards, wanted);
}

static void on_activation(GtkListBox *list G_GNUC_UNUSED, GtkListBoxRow *row, FindingCards *cards)
{
    SESSION_LOCK(cards->session);
    int index = gtk_list_box_row_get_index(row);
    if (index == chosen_index(cards))
        session_show_everything(cards->session);
    else
        finding_cards_choose(cards, index);
}

static gboolean on_key(GtkWidget *list G_GNUC_UNUSED, GdkEventKey *event, FindingCards *cards)
{
    SESSION_LOCK(cards->session);
    int places = (event->keyval == GDK_KEY_Down) - (event->keyval == GDK_KEY_Up);
    if (!places)
        return FALSE;
    finding_cards_step(cards, places);
    int chosen = chosen_index(cards);
    if (chosen >= 0)
        gtk_widget_grab_focus(g_array_index(cards->cards, Card, chosen).row);
    return TRUE;
}

int finding_cards_height(const FindingCards *cards)
{
    int height;
    gtk_widget_get_preferred_height_for_width(
        cards->content, gtk_widget_get_allocated_width(cards->widget), NULL, &height);
    return height;
}

FindingCards *finding_cards_new(Session *session, GCallback resized, void *data)
{
    FindingCards *cards = g_new(FindingCards, 1);
    *cards = (FindingCards){.session = session,
                            .resized = resized,
                            .data = data,
                            .widget = scroller_new(),
                            .content = widget_with_class(column_new(), "findings"),
                            .cards = g_array_new(FALSE, FALSE, sizeof(Card))};
    gtk_container_add(GTK_CONTAINER(cards->widget), cards->content);
    cards->verdict = widget_with_class(paragraph_new(NULL, "prose"), "card");
    box_add(cards->content, widget_hidden(cards->verdict), FALSE);
    cards->list = box_add(cards->content, widget_hidden(gtk_list_box_new()), FALSE);
    gtk_list_box_set_selection_mode(GTK_LIST_BOX(cards->list), GTK_SELECTION_NONE);
    gtk_list_box_set_adjustment(GTK_LIST_BOX(cards->list), gtk_scrolled_window_get_vadjustment(
                                                               GTK_SCROLLED_WINDOW(cards->widget)));
    widget_set_name(cards->list, "Findings");
    g_signal_connect(cards->list, "row-activated", G_CALLBACK(on_activation), cards);
    g_signal_connect(cards->list, "key-press-event", G_CALLBACK(on_key), cards);
    cards->remarks =
        box_add(cards->content, widget_hidden(paragraph_new(NULL, "dim-label")), FALSE);
    g_object_set(cards->remarks, "selectable", TRUE, "can-focus", FALSE, "margin", 4, NULL);
    return cards;
}

GtkWidget *finding_cards_widget(const FindingCards *cards)
{
    return cards->widget;
}
