/* The small pieces that the window is put together from. Each has an accessible name. */
#pragma once

#include "viewer/widgets/palette.h"

void widget_set_name(GtkWidget *widget, const char *name);
GtkWidget *widget_with_class(GtkWidget *widget, const char *style_class);
void widget_set_class(GtkWidget *widget, const char *style_class, gboolean has_it);

/* Packs `child` at the start, and returns it. */
GtkWidget *box_add(GtkWidget *box, GtkWidget *child, gboolean expand);
GtkWidget *column_new(void);

/* A form is a column of sections, each with a heading, a hint that may be NULL, and rows. */
GtkWidget *form_new(void);
void form_add_section(GtkWidget *form, const char *heading, const char *hint);
GtkWidget *form_add_row(GtkWidget *form);

/* Returns a new scrolled window for a column of text, which scrolls only up and down. */
GtkWidget *scroller_new(void);

/* Returns a new row with a margin, to go above or below a view. */
GtkWidget *bar_new(void);

/*
 * Returns a new label that is aligned left, and shortened if it must be. `style_class` may be NULL.
 */
GtkWidget *label_new(const char *text, const char *style_class);

/*
 * Returns a new label of plain text that wraps to the width it is given. `style_class` may be NULL.
 */
GtkWidget *paragraph_new(const char *text, const char *style_class);

/* Sets a label's text, unless the label already says that. It frees `text`, which may be NULL. */
void label_take_text(GtkWidget *label, char *text);

/*
 * Does what label_take_text() does, and shows the label only if `text` is neither NULL nor empty.
 */
void label_show_text(GtkWidget *label, char *text);

/* Returns a new button with a label. `clicked` is called with `data` as its first argument. */
GtkWidget *text_button_new(const char *label, GCallback clicked, void *data);

/* Returns a new button with an icon. `clicked` is called with `data` as its first argument. */
GtkWidget *icon_button_new(const char *icon, const char *name, GCallback clicked, void *data);

/* Returns a new row for joined buttons, of which one is pressed at a time. */
GtkWidget *choices_new(void);

/* Adds a toggle button to such a row, and returns it. The first begins as the pressed one. */
GtkWidget *choices_add(GtkWidget *choices, const char *label);

/* Returns a new entry for a search. `changed` is called with `data` as its first argument. */
GtkWidget *search_entry_new(GCallback changed, void *data);

/* Returns a new drawing area that takes the focus, clicks, motion, scrolling and keys. */
GtkWidget *drawing_area_new(const char *name);

/*
 * Hides a widget and returns it. It does not appear with the window, but only when it is itself
 * shown.
 */
GtkWidget *widget_hidden(GtkWidget *widget);

/* Tints a cell by how busy its row is, from 0 for not at all to 1 for the busiest. */
void cell_set_heat(GtkCellRenderer *cell, double share);

/* Adds a coloured square and its meaning to a legend's markup. */
void legend_append(GString *markup, Colour colour, const char *meaning);

/* Returns a new label for a legend. The label wraps. */
GtkWidget *legend_new(void);
void legend_set(GtkWidget *legend, const GString *markup);

/* Returns how far a wheel or a touchpad has scrolled down, in steps of a wheel. */
double scroll_steps(const GdkEventScroll *event);

/* Returns 1 for a key that zooms in, -1 for one that zooms out, and otherwise 0. */
int zoom_of_key(const GdkEventKey *event);
