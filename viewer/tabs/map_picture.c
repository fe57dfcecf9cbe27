#include "viewer/tabs/map_picture.h"

#include <inttypes.h>
#include <math.h>

#include "lib/base/quantity.h"
#include "viewer/data/page.h"
#include "viewer/data/playhead.h"

#define GRID_FROM_PIXELS 5
#define ADDRESS_FROM_PIXELS 48
#define FACTS_FROM_PIXELS 128
#define RULER_SPACING 70
#define GUTTER_ROOM (MAP_GUTTER - 2 * MAP_MARGIN)

/* The rows of a band that are in view, as an image with a pixel for each cell. */
typedef struct {
    const Band *band;
    uint64_t first_row;
    uint64_t cell_count;
    int rows;
    cairo_surface_t *image; /* This is NULL if no cell is in view. */
} Tile;

typedef struct {
    const Canvas *canvas;
    Colourist *colourist;
    const MapLayout *layout;
    double top;
    guint first_band;
    GArray *tiles; /* Tile, one for each band in view from `first_band` on */
} Picture;

static uint32_t *pixels_of(const Tile *tile)
{
    return (uint32_t *)cairo_image_surface_get_data(tile->image);
}

static Tile make_tile(const Picture *picture, const Band *band)
{
    const MapLayout *layout = picture->layout;
    Tile tile = {band, (uint64_t)MAX((picture->top - band->y) / layout->row_pixels, 0), 0, 0, NULL};
    uint64_t first_cell = tile.first_row * layout->columns;
    uint64_t end_row =
        (uint64_t)((picture->top + picture->canvas->height - band->y) / layout->row_pixels) + 1;
    uint64_t end_cell =
        MIN(end_row * layout->columns, ((band->count - 1) >> layout->cell_shift) + 1);
    if (band->kind != BAND_CELLS || first_cell >= end_cell)
        return tile;
    tile.cell_count = end_cell - first_cell;
    tile.rows = (int)((tile.cell_count - 1) / layout->columns + 1);
    tile.image = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, (int)layout->columns, tile.rows);
    cairo_surface_flush(tile.image);
    map_colour_cells(picture->colourist, band, layout->cell_shift, first_cell, tile.cell_count,
                     pixels_of(&tile));
    return tile;
}

static void flash(const Picture *picture, Place place, uint32_t extra_pages, Colour colour,
                  double strength)
{
    const MapLayout *layout = picture->layout;
    const Band *band = map_band_of(layout, place);
    guint number =
        band ? band - (const Band *)layout->bands->data - picture->first_band : G_MAXUINT;
    if (number >= picture->tiles->len)
        return;
    const Tile *tile = &g_array_index(picture->tiles, Tile, number);
    uint64_t offset = place.index - band->first.index;
    for (uint64_t cell = offset >> layout->cell_shift;
         cell <= (offset + extra_pages) >> layout->cell_shift; cell++) {
        uint64_t pixel = cell - tile->first_row * layout->columns;
        if (pixel < tile->cell_count)
            pixels_of(tile)[pixel] =
                0xff000000 | colour_mix(pixels_of(tile)[pixel], colour, strength);
    }
}

static void add_flashes(const Picture *picture, PlaceKind kind)
{
    const Session *session = picture->colourist->session;
    Fade fade = playhead_fade(session);
    for (guint i = 0; fade.length_ns > 0 && i < session->recent->len; i++) {
        const PgItem *item = &g_array_index(session->recent, Event, i).item;
        double age =
            (fade.now_ns - (double)(item->time_ns - session->run->origin_ns)) / fade.length_ns;
        Tone tone = age >= 0 && age < 1 ? tone_of_flash(item->kind) : TONE_COUNT;
        if (tone != TONE_COUNT && (kind != PLACE_SLOT || tone >= TONE_SWAP_IN))
            flash(picture, place_of_event(picture->colourist->model, item, kind),
                  item->event.extra_pages, picture->canvas->palette->tones[tone], 1 - age * age);
    }
}

static double top_of(const Picture *picture, const Tile *tile)
{
    return tile->band->y + (double)tile->first_row * picture->layout->row_pixels - picture->top;
}

static void paint_tile(const Picture *picture, const Tile *tile)
{
    cairo_t *cr = picture->canvas->cr;
    int size = picture->layout->cell_pixels;
    int tall = picture->layout->row_pixels;
    int columns = (int)MIN(picture->layout->columns, tile->cell_count);
    cairo_surface_mark_dirty(tile->image);
    cairo_save(cr);
    cairo_translate(cr, MAP_GUTTER, top_of(picture, tile));
    cairo_save(cr);
    cairo_scale(cr, size, tall);
    cairo_set_source_surface(cr, tile->image, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(cr), CAIRO_FILTER_NEAREST);
    cairo_rectangle(cr, 0, 0, columns, tile->rows);
    cairo_fill(cr);
    cairo_restore(cr);

    int gap = size >= 32 ? 2 : size >= GRID_FROM_PIXELS;
    canvas_set_colour(picture->canvas, picture->canvas->palette->tones[TONE_BACKGROUND], 1);
    for (int column = 1; gap && column <= columns; column++)
        cairo_rectangle(cr, column * size - gap, 0, gap, tile->rows * tall);
    cairo_fill(cr);
    for (int row = 1; gap && row <= tile->rows; row++)
        cairo_rectangle(cr, 0, row * tall - gap, columns * size, gap);
    cairo_fill(cr);
    cairo_restore(cr);
}

static char *name_place(const Picture *picture, Place place)
{
    if (place.kind == PLACE_SLOT)
        return g_strdup_printf("%" PRIu64, place.index);
    if (place.kind == PLACE_FRAME)
        return g_strdup_printf("frame 0x%" PRIx64, place.index);
    return g_strdup_printf("0x%" PRIx64, place.index << picture->colourist->model->page_shift);
}

static void write_in_cell(const Picture *picture, Place place, Point corner, Colour colour)
{
    const Canvas *canvas = picture->canvas;
    int size = picture->layout->cell_pixels;
    double y = corner.y - picture->top + 3;
    if (size < FACTS_FROM_PIXELS) {
        g_autofree char *tail = place.kind == PLACE_SLOT
                                    ? g_strdup_printf("%" PRIu64, place.index)
                                    : g_strdup_printf("%04" PRIx64, place.index & 0xffff);
        canvas_text(canvas, colour, corner.x + 4, y, size - 6, tail);
        return;
    }
    static const Fact shown[] = {FACT_STATE, FACT_PROCESS, FACT_SECTION, FACT_ACCESS, FACT_SYMBOLS};
    g_auto(Facts) facts = place_facts(picture->colourist->session, place);
    g_autofree char *name = name_place(picture, place);
    g_autoptr(GString) text = g_string_new(name);
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++)
        if (facts.texts[shown[i]])
            g_string_append_printf(text, "\n%s", facts.texts[shown[i]]);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", 0);
    for (int i = 0; lines[i] && (i + 1) * canvas->line_height < size - 6; i++)
        canvas_text(canvas, colour, corner.x + 5, y + i * canvas->line_height, size - 10, lines[i]);
}

static void write_in_cells(const Picture *picture, const Tile *tile)
{
    for (uint64_t cell = 0; cell < tile->cell_count; cell++) {
        Place place = tile->band->first;
        place.index += tile->first_row * picture->layout->columns + cell;
        write_in_cell(picture, place, map_corner(picture->layout, tile->band, place.index),
                      colour_for_text_on(pixels_of(tile)[cell]));
    }
}

/* Returns how far a line of text must lie above a row of small cells for their middles to meet. */
static double text_lift(const Picture *picture)
{
    return CLAMP((picture->canvas->line_height - picture->layout->row_pixels) / 2, 0, 5);
}

/*
 * Writes the band's name, and below it the addresses of some rows. The name stays in view while the
 * band does.
 */
static void write_gutter(const Picture *picture, const Tile *tile)
{
    const Canvas *canvas = picture->canvas;
    const MapLayout *layout = picture->layout;
    const Colour *tones = canvas->palette->tones;
    const Band *band = tile->band;
    double bottom = band->y + band->height - picture->top;
    double y = MIN(MAX(band->y - picture->top, MAP_MARGIN), bottom - MAP_LINE) - text_lift(picture);
    int detail_width =
        canvas_text(canvas, tones[TONE_DIM], MAP_GUTTER - MAP_MARGIN, y, -0.55 * GUTTER_ROOM,
                    band->is_valgrinds ? "Valgrind" : band->detail);
    canvas_text(canvas, tones[band->is_valgrinds ? TONE_DIM : TONE_TEXT], MAP_MARGIN, y,
                GUTTER_ROOM - detail_width - 6, band->title);

    uint64_t every = 1;
    while (every * layout->row_pixels < RULER_SPACING)
        every *= 2;
    for (uint64_t row = tile->first_row; row < tile->first_row + tile->rows; row++) {
        Place place = band->first;
        place.index += (row * layout->columns) << layout->cell_shift;
        double row_y = map_corner(layout, band, place.index).y - picture->top;
        if (row % every || (band->title && row_y < y + text_lift(picture) + MAP_LINE) ||
            row_y + MAP_LINE > bottom)
            continue;
        g_autofree char *name = name_place(picture, place);
        canvas_text(canvas, tones[TONE_DIM], MAP_GUTTER - MAP_MARGIN, row_y - text_lift(picture),
                    -GUTTER_ROOM, name);
    }
}

static void draw_band(const Picture *picture, const Tile *tile)
{
    const Canvas *canvas = picture->canvas;
    const Colour *tones = canvas->palette->tones;
    const Band *band = tile->band;
    double y = band->y - picture->top;
    if (band->kind == BAND_HEADING) {
        canvas_box(canvas, tones[TONE_EMPTY], 0, y + 2, canvas->width, band->height - 6);
        canvas_text(canvas, tones[TONE_TEXT], MAP_MARGIN, y + 5, canvas->width, band->title);
        return;
    }
    write_gutter(picture, tile);
    if (band->kind == BAND_FOLD) {
        g_autofree char *size =
            pg_format_size(band->count << picture->colourist->model->page_shift);
        g_autofree char *text = g_strdup_printf("⋯ %s unused", size);
        canvas_text(canvas, tones[TONE_DIM], MAP_GUTTER, y - text_lift(picture), canvas->width,
                    text);
    }
    if (tile->image)
        paint_tile(picture, tile);
    if (picture->layout->cell_pixels >= ADDRESS_FROM_PIXELS)
        write_in_cells(picture, tile);
}

static void draw_selection(const Picture *picture, PlaceKind kind)
{
    const Canvas *canvas = picture->canvas;
    Place place = place_in(picture->colourist->model, picture->colourist->session->page, kind);
    const Band *band = map_band_of(picture->layout, place);
    if (!band)
        return;
    Point corner = map_corner(picture->layout, band, place.index);
    double size = picture->layout->row_pixels;
    double y = corner.y - picture->top;
    for (int ring = 0; ring < 2 && y > -size - 8 && y < canvas->height + 8; ring++) {
        canvas_set_colour(canvas, canvas->palette->tones[ring ? TONE_TEXT : TONE_BACKGROUND], 1);
        cairo_set_line_width(canvas->cr, ring ? 2 : 4);
        cairo_rectangle(canvas->cr, corner.x - 2, y - 2, picture->layout->cell_pixels + 4,
                        size + 4);
        cairo_stroke(canvas->cr);
    }
}

void map_draw(const Canvas *canvas, Colourist *colourist, const MapLayout *layout, double top)
{
    g_autoptr(GArray) tiles = g_array_new(FALSE, FALSE, sizeof(Tile));
    Picture picture = {canvas, colourist, layout, floor(top), map_band_at(layout, floor(top)),
                       tiles};
    PlaceKind kind = g_array_index(layout->bands, Band, 0).first.kind;
    for (guint i = picture.first_band; i < layout->bands->len; i++) {
        const Band *band = &g_array_index(layout->bands, Band, i);
        if (band->y > picture.top + canvas->height)
            break;
        Tile tile = make_tile(&picture, band);
        g_array_append_val(tiles, tile);
    }
    add_flashes(&picture, kind);
    for (guint i = 0; i < tiles->len; i++) {
        draw_band(&picture, &g_array_index(tiles, Tile, i));
        cairo_surface_destroy(g_array_index(tiles, Tile, i).image);
    }
    draw_selection(&picture, kind);
}
