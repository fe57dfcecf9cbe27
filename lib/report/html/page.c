#include "lib/report/html/page.h"

#include <string.h>

#define MAX_CHARACTERS 2000
#define SHA256_BYTES 32

__asm__(".pushsection .rodata\n"
        "page_style: .incbin \"" PG_PAGE_FILES ".css\"\n"
        ".byte 0\n"
        "page_script: .incbin \"" PG_PAGE_FILES ".js\"\n"
        ".byte 0\n"
        ".popsection");
extern const char page_style[], page_script[];

static const struct {
    const char *start;
    const char *end;
} ENCLOSURES[] = {
    [PG_HTML_ALONE] = {"", ""},
    [PG_HTML_FIELD] = {"<dl>\n", "</dl>\n"},
    [PG_HTML_POINT] = {"<ul>\n", "</ul>\n"},
    [PG_HTML_TABLE] = {"<div class=\"table\" tabindex=\"0\"><table>\n", "</table></div>\n"},
};

void pg_html_append_text(GString *out, const char *text)
{
    g_autofree char *shortened = pg_text_shorten(text, MAX_CHARACTERS);
    g_autofree char *escaped = g_markup_escape_text(shortened, -1);
    g_string_append(out, escaped);
}

void pg_html_append(GString *out, const char *before, PgValue value, const char *after)
{
    g_autofree char *text = pg_value_text(value);
    gboolean is_code = value.is_name || value.type == PG_VALUE_COMMAND;
    g_string_append(g_string_append(out, before), is_code ? "<code>" : "");
    pg_html_append_text(out, text);
    g_string_append(g_string_append(out, is_code ? "</code>" : ""), after);
}

/* Returns the digest by which a content security policy allows one style or script. */
static char *digest_of(const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[SHA256_BYTES];
    gsize size_bytes = sizeof digest;
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size_bytes);
    return g_base64_encode(digest, size_bytes);
}

/* The policy lets the page load nothing, and run nothing but its own style and script. */
static void begin(PgHtml *html)
{
    g_autofree char *style_digest = digest_of(page_style);
    g_autofree char *script_digest = digest_of(page_script);
    g_autoptr(GString) subject = g_string_new(NULL);
    pg_html_append(subject, "", pg_text(html->subject), "");
    fprintf(
        html->sheet.out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'sha256-%s'; script-src 'sha256-%s'; base-uri 'none'; form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<meta name=\"generator\" content=\"pagein " PAGEIN_VERSION "\">\n"
        "<title>%s: %s</title>\n<style>%s</style>\n</head>\n<body>\n"
        "<header><p>%s</p><h1>%s</h1></header>\n<main>\n",
        style_digest, script_digest, html->command, subject->str, page_style, html->command,
        subject->str);
    html->has_begun = TRUE;
}

void pg_html_close(PgHtml *html, gboolean ends_card)
{
    fputs(ENCLOSURES[html->latest].end, html->sheet.out);
    html->latest = PG_HTML_ALONE;
    if (ends_card && html->is_in_card) {
        fputs("</article>\n", html->sheet.out);
        html->is_in_card = FALSE;
    }
}

gboolean pg_html_write(PgHtml *html, PgHtmlBlock block, const GString *markup)
{
    const char *start = block == html->latest ? "" : ENCLOSURES[block].start;
    /* The end of an enclosure, with that of a card, is no longer than its start. */
    if (!pg_sheet_take_room(&html->sheet, markup->len + 2 * strlen(start) + 1))
        return FALSE;
    if (!html->has_begun)
        begin(html);
    if (block != html->latest)
        pg_html_close(html, FALSE);
    html->latest = block;
    fprintf(html->sheet.out, "%s%s\n", start, markup->str);
    return TRUE;
}

void pg_html_finish(PgDocument *document)
{
    PgHtml *html = (PgHtml *)document;
    pg_html_close(html, TRUE);
    pg_sheet_confess_cut(&html->sheet);
    if (html->has_begun)
        fprintf(html->sheet.out,
                "</main>\n<footer>Made by pagein " PAGEIN_VERSION
                ". This page is one file, and loads nothing.</footer>\n"
                "<script>%s</script>\n</body>\n</html>\n",
                page_script);
    g_free(html->command);
    g_free(html->subject);
    g_free(html);
}
