#include "lib/report/text_curve.h"

#include <string.h>

#include "lib/base/quantity.h"

#define HEIGHT 6
#define STEPS 8 /* A column can have this many heights within one line of text. */
#define MAX_STRETCH 6

static uint64_t largest(const uint64_t *values, size_t first, size_t end)
{
    uint64_t peak = values[first];
    for (size_t i = first; i < end; i++)
        peak = MAX(peak, values[i]);
    return peak;
}

void pg_curve_append(GString *text, const uint64_t *values, size_t count, size_t width,
                     const char *first_label, const char *last_label)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {" ", "_", "_", ".", ".", "o", "o", "#", "#"};
    const char *const *shapes = g_get_charset(NULL) ? blocks : ascii;
    uint64_t peak = MAX(largest(values, 0, count), 1);
    g_autofree char *top = pg_format_count(peak);
    int margin = (int)strlen(top) + 2;
    size_t room = MAX(width, (size_t)margin + 20) - margin - 2;
    size_t columns = count > room ? room : count * MIN(room / count, MAX_STRETCH);

    for (int line = HEIGHT - 1; line >= 0; line--) {
        g_string_append_printf(text, "%*s %s", margin,
                               line == HEIGHT - 1 ? top
                               : line             ? ""
                                                  : "0",
                               shapes == blocks ? "│" : "|");
        for (size_t x = 0; x < columns; x++) {
            uint64_t value = largest(values, x * count / columns, (x + 1) * count / columns);
            int steps = (int)((value * HEIGHT * STEPS + peak - 1) / peak) - line * STEPS;
            g_string_append(text, shapes[CLAMP(steps, 0, STEPS)]);
        }
        while (text->str[text->len - 1] == ' ')
            g_string_truncate(text, text->len - 1);
        g_string_append_c(text, '\n');
    }
    int rest = (int)columns - (int)strlen(first_label) - 2;
    g_string_append_printf(text, "%*s  %s  %*s\n", margin, "", first_label, MAX(rest, 0),
                           last_label);
}
