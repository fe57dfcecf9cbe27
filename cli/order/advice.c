#include "cli/order/advice.h"

#include <inttypes.h>
#include <string.h>

#include "lib/analysis/order/layout.h"

/* A matter of fewer pages than this is not worth any advice. */
#define NOTABLE_PAGES 8
#define ADVICE_COLUMNS 80

void cli_order_remark(PgDocument *document, const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    pg_put_row(document);
    pg_put(document, "kind", NULL, pg_text(kind));
    pg_put(document, "text", NULL, pg_text(text));
    pg_put_line(document, pg_text(""));
    pg_put_folded(document, "", pg_text(text), ADVICE_COLUMNS);
}

static void advise_on_sections(PgDocument *document, const PgLinkOrder *order)
{
    guint count = order->wanted[PG_AREA_TEXT]->len;
    if (order->joined_count > count / 10 && order->joined_count > 1)
        cli_order_remark(document, "no-function-sections",
                         "%" PRIu32
                         " of the %u functions that ran have no section of their own, so "
                         "the linker cannot move them one by one. Compile them with "
                         "-ffunction-sections -fdata-sections, or use --linker bolt.",
                         order->joined_count, count);
    else if (order->unknown_count > count / 2)
        cli_order_remark(document, "unknown-function-sections",
                         "The file does not show whether it was compiled with -ffunction-sections. "
                         "The prediction takes it that it was; if not, the order changes little. "
                         "With -g it would show, and --link measures the result.");
    if (order->namesake_count > count / 20)
        cli_order_remark(document, "namesakes",
                         "%" PRIu32
                         " unused static functions come along, since they have the names "
                         "of used ones. Clang's -funique-internal-linkage-names parts them, and so "
                         "does --linker bolt.",
                         order->namesake_count);
}

static void advise_on_data(PgDocument *document, const PgLinkOrder *order, const CliOrderSums *sums)
{
    if (order->knows_data && order->pieces->lacks_data_sections)
        cli_order_remark(document, "no-data-sections",
                         "Variables have no sections of their own, so they stay where they are. "
                         "Compile with -fdata-sections.");
    if (!order->knows_data && sums->data_before >= NOTABLE_PAGES * order->usages->len)
        cli_order_remark(document, "no-data-uses",
                         "Variables stay where they are. To order them too, record with "
                         "`pagein record --data`.");
}

static void advise_on_relocations(PgDocument *document, const PgPieces *pieces)
{
    uint64_t written = pg_layout_relocated_pages(pieces, PG_AREA_RELRO) +
                       pg_layout_relocated_pages(pieces, PG_AREA_DATA);
    uint64_t read = pieces->relocation_bytes / PG_LAYOUT_PAGE_BYTES;
    gboolean can_fix = pieces->is_position_independent && !pieces->is_library;
    gboolean can_pack = pieces->is_position_independent && !pieces->packs_relocations;
    if (written + read < NOTABLE_PAGES)
        return;
    cli_order_remark(
        document, "relocations",
        "Whatever the order, the loader reads %" PRIu64 " pages of relocations and "
        "writes to %" PRIu64 " pages of .data.rel.ro and .data.%s%s",
        read, written, can_fix ? " Linking with -no-pie avoids both." : "",
        can_pack ? " -Wl,-z,pack-relative-relocs (glibc 2.36) avoids most of the reading." : "");
}

static gboolean has_cold_parts(const PgPieces *pieces)
{
    for (guint i = 0; i < pieces->names->len; i++)
        if (g_str_has_suffix(g_array_index(pieces->names, PgPieceName, i).text, ".cold"))
            return TRUE;
    return FALSE;
}

static void advise_on_bolt(PgDocument *document, const PgLinkOrder *order, gboolean is_relinked)
{
    if (!order->pieces->keeps_relocations && !is_relinked)
        cli_order_remark(
            document, "no-relocations",
            "BOLT can move functions only in a file that was linked with "
            "-Wl,--emit-relocs, and this one was not. Link the same objects again with "
            "it; the profile will still fit.");
    if (has_cold_parts(order->pieces))
        cli_order_remark(document, "cold-parts",
                         "GCC has split .cold parts off some functions, and BOLT may leave those "
                         "functions alone. Compile with -fno-reorder-blocks-and-partition.");
    if (order->only_starts)
        cli_order_remark(
            document, "no-blocks",
            "A --functions recording does not say which blocks ran, so BOLT is told to "
            "move whole functions. To have it split off cold blocks, use only "
            "recordings made without --functions.");
}

void cli_order_advise(PgDocument *document, const PgLinkOrder *order, const CliOrderSums *sums)
{
    uint64_t measured = sums->code_measured;
    if (order->linker == PG_LINKER_BOLT) {
        advise_on_bolt(document, order, measured > 0);
    } else {
        advise_on_sections(document, order);
        advise_on_data(document, order, sums);
    }
    advise_on_relocations(document, order->pieces);

    uint64_t predicted = sums->code_predicted;
    if (measured > predicted + predicted / 10 + 2 * order->usages->len)
        cli_order_remark(
            document, "worse-than-predicted",
            "The code takes more pages than predicted. Either it was not compiled with "
            "-ffunction-sections, or the flags did not reach the linker, or the command "
            "did other work this time.");
    if (predicted >= sums->code_before && !pg_order_lacks_sections(order))
        cli_order_remark(document, "no-gain",
                         "No order will shrink the code that ran: it lies together already.%s",
                         order->linker == PG_LINKER_BOLT
                             ? ""
                             : " --linker bolt can also move the unused parts of functions away.");
    if (order->only_starts)
        cli_order_remark(document, "whole-functions",
                         "For a --functions recording, the pages are those of whole functions, and "
                         "so a few more than were touched.");
}
