/* Puts a flame tree into the page as JSON, from which page.js draws it. */
#include <inttypes.h>

#include "lib/report/html/page.h"
#include "lib/report/quote.h"

#define MAX_DATA_BYTES 700000
#define MAX_NAME_CHARACTERS 300

typedef struct {
    uint64_t least_weight; /* A lighter node is left out, and so are the nodes below it. */
    GHashTable *indices;   /* It maps each name to its index in `names`, plus 1. */
    GString *names;
    GString *nodes;
    size_t cut_count;
} Packer;

static guint index_of(Packer *packer, const char *name)
{
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(packer->indices, name));
    if (!index) {
        index = g_hash_table_size(packer->indices) + 1;
        g_hash_table_insert(packer->indices, (char *)name, GUINT_TO_POINTER(index));
        g_autofree char *shortened = pg_text_shorten(name, MAX_NAME_CHARACTERS);
        g_autoptr(GString) quoted = g_string_new(index > 1 ? "," : "");
        pg_quote_json(quoted, shortened);
        /* Only a "<" could end the element that holds the JSON. */
        g_string_replace(quoted, "<", "\\u003c", 0);
        g_string_append(packer->names, quoted->str);
    }
    return index - 1;
}

/* A node is its depth, its name, its file, its weight, and the earlier run's part of that weight.
 */
static void pack(Packer *packer, const PgFlame *node, guint depth)
{
    if (depth && node->weight < packer->least_weight) {
        packer->cut_count++;
    } else {
        guint name = index_of(packer, node->name);
        g_string_append_printf(packer->nodes, "%s[%u,%u,%u,%" PRIu64 ",%" PRIu64 "]",
                               depth ? "," : "", depth, name, index_of(packer, node->file),
                               node->weight, node->before);
    }
    for (guint i = 0; i < node->children->len; i++)
        pack(packer, node->children->pdata[i], depth + 1);
}

void pg_html_flame(PgDocument *document, const PgFlamePicture *picture)
{
    if (!picture->root->weight)
        return;
    g_autoptr(GHashTable) indices = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) nodes = g_string_new(NULL);
    Packer packer = {0};
    do {
        g_hash_table_remove_all(indices);
        packer = (Packer){MAX(2 * packer.least_weight, 1), indices, g_string_truncate(names, 0),
                          g_string_truncate(nodes, 0), 0};
        pack(&packer, picture->root, 0);
    } while (names->len + nodes->len > MAX_DATA_BYTES);

    g_autoptr(GString) markup = g_string_new("<section class=\"flame\"><h2>Flame graph</h2>");
    PgValue cut = PG_PHRASE(" To keep the page small, it leaves out {} of fewer than {} {} each.",
                            pg_count_of(packer.cut_count, "frame"), pg_count(packer.least_weight),
                            pg_text(picture->unit));
    pg_html_append(markup, "<p class=\"note\">",
                   PG_PHRASE("{}{}", picture->note, pg_if(packer.cut_count, cut)), "</p>");
    g_string_append_printf(
        markup,
        "<noscript><p>The flame graph needs JavaScript. The tables have its main figures.</p>"
        "</noscript><script type=\"application/json\">{\"unit\":\"%s\",\"isChange\":%s,"
        "\"isCut\":%s,\"names\":[%s],\"nodes\":[%s]}</script></section>",
        picture->unit, picture->is_change ? "true" : "false", packer.cut_count ? "true" : "false",
        names->str, nodes->str);
    pg_html_write((PgHtml *)document, PG_HTML_ALONE, markup);
}
