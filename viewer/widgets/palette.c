#include "viewer/widgets/palette.h"

/*
 * Each tone has its colour for the light theme, and then for the dark one.
 * tests/viewer/test_viewer_palette.py reads this table.
 */
static const Colour tones[TONE_COUNT][2] = {
    [TONE_BACKGROUND] = {0xffffff, 0x1c1e22}, [TONE_TEXT] = {0x1f2328, 0xe8eaed},
    [TONE_DIM] = {0x687078, 0x9aa1aa},        [TONE_RULE] = {0xdde1e6, 0x383c44},
    [TONE_EMPTY] = {0xeceef2, 0x2b2e35},      [TONE_OTHER] = {0xd0d4da, 0x444851},
    [TONE_ACCENT] = {0x1c64d1, 0x6ea8ff},     [TONE_LOSS] = {0xc4161c, 0xff6b6b},
    [TONE_GOOD] = {0x148a52, 0x4ecb8d},

    [TONE_EXEC] = {0x1f4fa8, 0x4a7fe8},       [TONE_READ] = {0x56b9d0, 0x8fdcd8},
    [TONE_WRITE] = {0xe0701a, 0xe8822e},      [TONE_KERNEL] = {0x6b1d3f, 0x9c3a66},
    [TONE_VALGRIND] = {0xb0aca4, 0x999688},

    [TONE_ANON] = {0x3f7fd6, 0x4a86e8},       [TONE_FILE] = {0x14785f, 0x6cc9b4},
    [TONE_CACHE] = {0x9fd3b4, 0x2f6f5e},      [TONE_SWAPPED] = {0x54278f, 0x6a3fb0},
    [TONE_EVICTED] = {0xa8a6b8, 0x85838c},

    [TONE_PAGE_IN] = {0xffd21f, 0xffe94d},    [TONE_PAGE_OUT] = {0x111111, 0xffffff},
    [TONE_SWAP_IN] = {0xf07c00, 0xff9214},    [TONE_SWAP_OUT] = {0xb3122e, 0xd92b3a},

    [TONE_MINOR] = {0x6aa5e8, 0x4a86e8},      [TONE_MAJOR] = {0x27214d, 0xf2ecc8},
};

/* Lightness alone gives a ramp's order: each step is further from the background's lightness. */
static const Colour ramps[2][5] = {
    {0xf2d64b, 0x6cc070, 0x21918c, 0x3b528b, 0x440154},
    {0x5a3f9c, 0x3673a8, 0x21a08c, 0x7ad151, 0xfde725},
};

static const Colour categories[2][7] = {
    {0x0072b2, 0xe69f00, 0x009e73, 0x882255, 0x56b4e9, 0xd55e00, 0x332288},
    {0x3d8fd6, 0xe69f00, 0x1fb58a, 0xcc79a7, 0x9ad6f7, 0xd55e00, 0xf0e442},
};

const Palette *palette_of(GtkWidget *widget)
{
    static Palette palettes[2];
    GtkStyleContext *style = gtk_widget_get_style_context(gtk_widget_get_toplevel(widget));
    GdkRGBA text;
    gtk_style_context_get_color(style, gtk_style_context_get_state(style), &text);
    gboolean is_dark = text.red + text.green + text.blue > 1.75;

    Palette *palette = &palettes[is_dark];
    if (palette->tones[TONE_TEXT])
        return palette;
    palette->is_dark = is_dark;
    for (Tone tone = 0; tone < TONE_COUNT; tone++)
        palette->tones[tone] = tones[tone][is_dark];
    const int between = PALETTE_RAMP_STEPS / (G_N_ELEMENTS(ramps[0]) - 1);
    for (int step = 0; step < PALETTE_RAMP_STEPS; step++) {
        const Colour *stop = &ramps[is_dark][step / between];
        palette->ramp[step] = colour_mix(stop[0], stop[1], (double)(step % between) / between);
    }
    return palette;
}

Colour palette_category(const Palette *palette, uint32_t number)
{
    return categories[palette->is_dark][number % G_N_ELEMENTS(categories[0])];
}

Tone tone_of_accesses(unsigned accesses)
{
    if (accesses & 1 << PG_ACCESS(EXEC))
        return TONE_EXEC;
    if (accesses & 1 << PG_ACCESS(WRITE))
        return TONE_WRITE;
    if (accesses & (1 << PG_ACCESS(KERNEL_READ) | 1 << PG_ACCESS(KERNEL_WRITE)))
        return TONE_KERNEL;
    return accesses ? TONE_READ : TONE_EVICTED;
}

Tone tone_of_event(Pagein__Kind kind, Pagein__Access access)
{
    if (pg_kind_is(kind, PG_IS_ACCESS) && !pg_kind_is_fault(kind))
        return tone_of_accesses(1 << access);
    if (pg_kind_is_fault(kind))
        return kind == PG_KIND(MINOR) ? TONE_MINOR : TONE_MAJOR;
    if (kind == PG_KIND(SWAP_IN) || kind == PG_KIND(SWAP_OUT))
        return tone_of_flash(kind);
    return kind == PG_KIND(CACHE_ADD) || kind == PG_KIND(MAP) ? TONE_CACHE : TONE_EVICTED;
}

Tone tone_of_flash(Pagein__Kind kind)
{
    switch (kind) {
    case PG_KIND(TOUCH):
    case PG_KIND(MINOR):
    case PG_KIND(MAJOR):
    case PG_KIND(MAP):
    case PG_KIND(CACHE_ADD):
        return TONE_PAGE_IN;
    case PG_KIND(UNMAP):
    case PG_KIND(CACHE_REMOVE):
        return TONE_PAGE_OUT;
    case PG_KIND(SWAP_IN):
        return TONE_SWAP_IN;
    case PG_KIND(SWAP_OUT):
        return TONE_SWAP_OUT;
    default:
        return TONE_COUNT;
    }
}

Colour colour_mix(Colour from, Colour to, double share)
{
    uint32_t part = (uint32_t)(CLAMP(share, 0, 1) * 256);
    uint32_t outer = (from & 0xff00ff) * (256 - part) + (to & 0xff00ff) * part;
    uint32_t green = (from & 0xff00) * (256 - part) + (to & 0xff00) * part;
    return (outer >> 8 & 0xff00ff) | (green >> 8 & 0xff00);
}

Colour colour_for_text_on(Colour background)
{
    uint32_t light =
        3 * (background >> 16 & 0xff) + 6 * (background >> 8 & 0xff) + (background & 0xff);
    return light > 1380 ? 0x111111 : 0xffffff;
}
