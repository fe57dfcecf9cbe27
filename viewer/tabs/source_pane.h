/*
 * A function's source, with the faults, touches or bytes of each line beside it. It takes the place
 * of another widget while it is open.
 */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/listing.h"

typedef struct SourcePane SourcePane;

/*
 * Asks for the listing of a listing_choice(), which is to be given to source_pane_show(). The
 * choice is 0 once no listing is wanted any more.
 */
typedef void (*ListingAsker)(void *data, int choice);

/*
 * Returns a new pane, whose widget shows `front` until a function is opened. If `asker` is NULL,
 * the pane itself counts the faults or touches of each line.
 */
SourcePane *source_pane_new(Session *session, GtkWidget *front, ListingAsker asker, void *data);
GtkWidget *source_pane_widget(const SourcePane *pane);

/*
 * Shows a function. Its name and its file's name are printable, and are as a PgFlame has them. The
 * pane scrolls to `line`, or to the busiest line if that is 0.
 */
void source_pane_open(SourcePane *pane, const char *function, const char *file, int line);
void source_pane_close(SourcePane *pane);

/* Shows a listing, or that it is awaited for NULL. It is borrowed until the next call. */
void source_pane_show(SourcePane *pane, const Listing *listing);
