#include "lib/export/bolt_profile.h"

#include <inttypes.h>

/*
 * Returns BOLT's name for a piece as a new string, or NULL if the name cannot stand in an order
 * file. BOLT tells local symbols of one name apart as NAME/1, NAME/2 and so on.
 */
static char *bolt_name(const PgPieces *pieces, const PgPiece *piece)
{
    const PgPieceName *name = &g_array_index(pieces->names, PgPieceName, piece->first_name);
    if (!pg_name_is_plain(name->text))
        return NULL;
    return name->local_number ? g_strdup_printf("%s/%" PRIu32, name->text, name->local_number)
                              : g_strdup(name->text);
}

static void write_names(GString *text, const PgPieces *pieces, const GArray *indices)
{
    for (guint i = 0; i < indices->len; i++) {
        g_autofree char *name =
            bolt_name(pieces, pg_piece(pieces, g_array_index(indices, uint32_t, i)));
        if (name)
            g_string_append_printf(text, "%s\n", name);
    }
}

GString *pg_bolt_format_functions(const PgLinkOrder *order)
{
    GString *text = g_string_new(NULL);
    write_names(text, order->pieces, order->wanted[PG_AREA_TEXT]);
    write_names(text, order->pieces, order->likely);
    return text;
}

static void write_function(GString *text, const PgLinkOrder *order, const PgPiece *piece,
                           const char *name)
{
    g_autoptr(GArray) counts = g_array_new(FALSE, TRUE, sizeof(guint)); /* by offset */
    for (guint i = 0; i < order->usages->len; i++) {
        const PgUsedFile *usage = order->usages->pdata[i];
        for (uint64_t address = piece->address; pg_bits_next(&usage->instructions, &address) &&
                                                address - piece->address < piece->size_bytes;
             address++) {
            guint offset = address - piece->address;
            g_array_set_size(counts, MAX(counts->len, offset + 1));
            g_array_index(counts, guint, offset)++;
        }
    }
    for (guint offset = 0; offset < counts->len; offset++) {
        if (!g_array_index(counts, guint, offset))
            continue;
        char numbers[32];
        g_snprintf(numbers, sizeof numbers, " %x %u\n", offset,
                   g_array_index(counts, guint, offset));
        g_string_append(g_string_append(g_string_append(text, "1 "), name), numbers);
    }
}

GString *pg_bolt_format_profile(const PgLinkOrder *order)
{
    /*
     * BOLT sums the samples in each block. It divides the sum by the block's instructions only if
     * the event is named "instructions". Without that, a long block would seem to run more often.
     */
    GString *text = g_string_new(order->only_starts ? PG_BOLT_PROFILE_START "\n"
                                                    : PG_BOLT_PROFILE_START " instructions\n");
    const GArray *wanted = order->wanted[PG_AREA_TEXT];
    for (guint i = 0; i < wanted->len; i++) {
        const PgPiece *piece = pg_piece(order->pieces, g_array_index(wanted, uint32_t, i));
        g_autofree char *name = bolt_name(order->pieces, piece);
        if (name && piece->size_bytes <= G_MAXINT32)
            write_function(text, order, piece, name);
    }
    return text;
}

GStrv pg_bolt_options(const PgLinkOrder *order, const char *profile_path,
                      const char *functions_path)
{
    g_autofree char *data = g_strconcat("-data=", profile_path, NULL);
    g_autofree char *functions = g_strconcat("-function-order=", functions_path, NULL);
    const char *const always[] = {data,    functions,        "-reorder-functions=user",
                                  "-lite", "-no-huge-pages", "-align-functions=4"};
    const char *const for_blocks[] = {"-reorder-blocks=ext-tsp", "-split-functions",
                                      "-split-all-cold", "-split-eh"};
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
        g_strv_builder_add(words, always[i]);
    /* With a profile of function entries alone, BOLT would take all the other blocks for cold. */
    for (size_t i = 0; !order->only_starts && i < G_N_ELEMENTS(for_blocks); i++)
        g_strv_builder_add(words, for_blocks[i]);
    return g_strv_builder_end(words);
}
