/* The sentences with which `pagein memory` opens: its answers on a card, and its remarks below. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/memory/report.h"

typedef struct StoryCard StoryCard;

StoryCard *story_card_new(void);
GtkWidget *story_card_widget(const StoryCard *card);

/* Shows an array of PgSentence, or nothing for NULL. */
void story_card_set(StoryCard *card, const GArray *story);

/* Returns the height that the sentences need in order not to scroll. */
int story_card_height(const StoryCard *card);
