/* A table of the owners at one moment, beside the whole stack of the chosen one. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/memory/report.h"

typedef struct OwnerList OwnerList;

/*
 * Returns a new list. `chosen` is called when the user chooses an owner, which is then the shown
 * one. `is_activated` tells that it was by a double click or Enter.
 */
OwnerList *owner_list_new(Session *session, void (*chosen)(void *data, gboolean is_activated),
                          void *data);
GtkWidget *owner_list_widget(const OwnerList *list);

/*
 * Lists those of a report's owners that have `search` in their name or their stack, or none for
 * NULL. The report is borrowed until the next call. The chosen owner stays chosen if it is listed.
 */
void owner_list_set(OwnerList *list, const MemoryReport *report, const char *search);

/* Returns the owner whose stack is shown, or NULL if the list is empty. */
const OwnerRow *owner_list_shown(const OwnerList *list);
