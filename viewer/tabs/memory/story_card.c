#include "viewer/tabs/memory/story_card.h"

#include "viewer/widgets/widgets.h"

struct StoryCard {
    GtkWidget *widget;
    GtkWidget *content;
    GtkWidget *card;
    GtkWidget *remarks;
    GPtrArray *paragraphs; /* These labels are kept, so that a live run takes away no selection. */
};

static GtkWidget *selectable_paragraph_new(const char *style_class)
{
    GtkWidget *label = widget_hidden(paragraph_new(NULL, style_class));
    g_object_set(label, "selectable", TRUE, "can-focus", FALSE, NULL);
    return label;
}

/* Takes over `text`. */
static void set_paragraph(StoryCard *card, guint index, PgProse kind, char *text)
{
    if (index == card->paragraphs->len)
        g_ptr_array_add(card->paragraphs,
                        box_add(card->card, selectable_paragraph_new(NULL), FALSE));
    GtkWidget *label = card->paragraphs->pdata[index];
    widget_set_class(label, "prose", kind == PG_PROSE_ANSWER);
    widget_set_class(label, "advice", kind != PG_PROSE_ANSWER);
    label_show_text(label, text);
}

static void append_sentence(GString *text, const PgSentence *sentence)
{
    g_string_append_printf(text, "%s%s", text->len ? " " : "", sentence->text);
}

/* Answers that follow each other are one paragraph, and so are all the remarks. */
void story_card_set(StoryCard *card, const GArray *story)
{
    GString *remarks = g_string_new(NULL);
    g_autoptr(GString) paragraph = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; story && i < story->len; i++) {
        const PgSentence *sentence = &g_array_index(story, PgSentence, i);
        append_sentence(sentence->kind == PG_PROSE_REMARK ? remarks : paragraph, sentence);
        gboolean goes_on = sentence->kind == PG_PROSE_ANSWER && i + 1 < story->len &&
                           sentence[1].kind == PG_PROSE_ANSWER;
        if (paragraph->len && !goes_on) {
            set_paragraph(card, count++, sentence->kind, g_strdup(paragraph->str));
            g_string_truncate(paragraph, 0);
        }
    }
    gtk_widget_set_visible(card->card, count > 0);
    for (; count < card->paragraphs->len; count++)
        label_show_text(card->paragraphs->pdata[count], NULL);
    label_show_text(card->remarks, g_string_free(remarks, FALSE));
}

int story_card_height(const StoryCard *card)
{
    int height;
    gtk_widget_get_preferred_height_for_width(
        card->content, gtk_widget_get_allocated_width(card->widget), NULL, &height);
    return height;
}

StoryCard *story_card_new(void)
{
    StoryCard *card = g_new(StoryCard, 1);
    *card = (StoryCard){.widget = scroller_new(),
                        .content = widget_with_class(column_new(), "findings"),
                        .card = widget_with_class(gtk_box_new(GTK_ORIENTATION_VERTICAL, 3), "card"),
                        .remarks = selectable_paragraph_new("dim-label"),
                        .paragraphs = g_ptr_array_new()};
    gtk_container_add(GTK_CONTAINER(card->widget), card->content);
    box_add(card->content, widget_hidden(card->card), FALSE);
    box_add(card->content, card->remarks, FALSE);
    g_object_set(card->remarks, "margin-start", 4, "margin-bottom", 4, NULL);
    return card;
}

GtkWidget *story_card_widget(const StoryCard *card)
{
    return card->widget;
}
