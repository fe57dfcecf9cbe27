/* Two widgets above each other. The upper one gets the height that it needs, up to a limit. */
#pragma once

#include <gtk/gtk.h>

/* The owner fills in the first group. Once the user has moved the divider, it stays there. */
typedef struct {
    double share;              /* The upper widget takes at most this share of the height. */
    int (*height)(void *data); /* This returns the height that the upper widget needs. */
    void *data;

    GtkWidget *widget;
    gboolean is_moved; /* The user has moved the divider. */
    guint fitter;
} FittedSplit;

/* Returns the new widget of a split, which must outlive it. */
GtkWidget *fitted_split_make(FittedSplit *split, GtkWidget *upper, GtkWidget *lower);

/* Fits the divider soon. If `is_forced`, it does so even if the user has moved it. */
void fitted_split_ask(FittedSplit *split, gboolean is_forced);
