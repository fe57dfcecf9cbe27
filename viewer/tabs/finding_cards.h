/* A run's findings as a list of cards, or its verdict, and then its remarks. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/overview.h"

typedef struct FindingCards FindingCards;

/*
 * Returns new cards. `resized` is called with `data` when the user opens or closes some evidence.
 */
FindingCards *finding_cards_new(Session *session, GCallback resized, void *data);
GtkWidget *finding_cards_widget(const FindingCards *cards);

/* The caller of the functions below must hold the session's lock. */

/* Shows findings, or nothing for NULL. They are borrowed until the next call. */
void finding_cards_set(FindingCards *cards, const PgFindings *findings);

/* Marks the card whose finding is the session's choice. */
void finding_cards_mark(const FindingCards *cards);

/*
 * Chooses the finding that lies some places after the chosen one, or the first if none is chosen.
 */
void finding_cards_step(const FindingCards *cards, int places);

/* Chooses the finding with this index, and scrolls to its card. */
void finding_cards_choose(const FindingCards *cards, guint index);

/* Returns the height that the cards need in order not to scroll. */
int finding_cards_height(const FindingCards *cards);
