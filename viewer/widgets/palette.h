/* The colours of both themes. Those that appear together differ for colour-blind eyes too. */
#pragma once

#include <gtk/gtk.h>

#include "lib/recording/item.h"

typedef uint32_t Colour; /* 0xRRGGBB */

typedef enum {
    TONE_BACKGROUND,
    TONE_TEXT,
    TONE_DIM,
    TONE_RULE,
    TONE_EMPTY,
    TONE_OTHER,
    TONE_ACCENT,
    TONE_LOSS,
    TONE_GOOD,

    TONE_EXEC,
    TONE_READ,
    TONE_WRITE,
    TONE_KERNEL,
    TONE_VALGRIND,

    TONE_ANON,
    TONE_FILE,
    TONE_CACHE,
    TONE_SWAPPED,
    TONE_EVICTED,

    TONE_PAGE_IN,
    TONE_PAGE_OUT,
    TONE_SWAP_IN,
    TONE_SWAP_OUT,

    TONE_MINOR,
    TONE_MAJOR,
    TONE_COUNT
} Tone;

#define PALETTE_RAMP_STEPS 256

typedef struct {
    Colour tones[TONE_COUNT];
    Colour ramp[PALETTE_RAMP_STEPS]; /* The ramp runs from little, or early, to much, or late. */
    gboolean is_dark;
} Palette;

/* Returns the palette for the theme in which this widget is drawn. A palette is never freed. */
const Palette *palette_of(GtkWidget *widget);

/* Returns one of a few colours for things that have no order, such as processes. */
Colour palette_category(const Palette *palette, uint32_t number);

/* Returns the tone of a page with these accesses. `accesses` has a bit for each Pagein__Access. */
Tone tone_of_accesses(unsigned accesses);

/* Returns the tone of an event in a list or on the timeline. */
Tone tone_of_event(Pagein__Kind kind, Pagein__Access access);

/* Returns the tone in which an event flashes on a map, or TONE_COUNT if it does not flash. */
Tone tone_of_flash(Pagein__Kind kind);

Colour colour_mix(Colour from, Colour to, double share);

/* Returns black or white, whichever is easier to read on this colour. */
Colour colour_for_text_on(Colour background);
