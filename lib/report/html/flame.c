/* Puts flame trees into the page as JSON, from which page.js draws them. */
#include <inttypes.h>

#include "lib/report/html/page.h"
#include "lib/report/quote.h"

/* A page may have a graph of each kind, and must still have room for its tables. */
#define MAX_EVENT_DATA_BYTES 700000
#define MAX_SIZE_DATA_BYTES 500000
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

/*
 * A node is its depth, its name, its file, its weight, and the earlier run's part of that weight.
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

/* Appends a tree's note and its data, and returns how much of `room_bytes` the data has taken. */
static size_t append_tree(GString *markup, const PgFlameTree *tree, PgFlameWeights weights,
                          size_t room_bytes)
{
    g_autoptr(GHashTable) indices = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) nodes = g_string_new(NULL);
    Packer packer = {0};
    do {
        g_hash_table_remove_all(indices);
        packer = (Packer){MAX(2 * packer.least_weight, 1), indices, g_string_truncate(names, 0),
                          g_string_truncate(nodes, 0), 0};
        pack(&packer, tree->root, 0);
    } while (names->len + nodes->len > room_bytes);

    PgValue least =
        weights == PG_WEIGHS_BYTES
            ? PG_PHRASE("less than {}", pg_size(packer.least_weight))
            : PG_PHRASE("fewer than {} {}", pg_count(packer.least_weight), pg_text(tree->unit));
    PgValue cut = PG_PHRASE(" To keep the page small, it leaves out {} of {} each.",
                            pg_count_of(packer.cut_count, "frame"), least);
    pg_html_append(markup, "<p class=\"note\" hidden>",
                   PG_PHRASE("{}{}", tree->note, pg_if(packer.cut_count, cut)), "</p>");
    g_string_append_printf(
        markup,
        "<script type=\"application/json\">{\"title\":\"%s\",\"unit\":\"%s\",\"isChange\":%s,"
        "\"isSize\":%s,\"isCut\":%s,\"names\":[%s],\"nodes\":[%s]}</script>",
        tree->title ?: "", tree->unit, weights == PG_WEIGHS_CHANGE ? "true" : "false",
        weights == PG_WEIGHS_BYTES ? "true" : "false", packer.cut_count ? "true" : "false",
        names->str, nodes->str);
    return names->len + nodes->len;
}

void pg_html_flame(PgDocument *document, const PgFlamePicture *picture)
{
    if (!picture->trees->root->weight)
        return;
    g_autoptr(GString) markup = g_string_new("<section class=\"flame\">");
    pg_html_append(markup, "<h2>", pg_text(picture->heading), "</h2>");
    size_t room_bytes =
        picture->weights == PG_WEIGHS_BYTES ? MAX_SIZE_DATA_BYTES : MAX_EVENT_DATA_BYTES;
    /* Each tree but the last may take half of the room that is left. */
    for (guint i = 0; i < picture->tree_count; i++)
        room_bytes -= append_tree(markup, &picture->trees[i], picture->weights,
                                  i + 1 < picture->tree_count ? room_bytes / 2 : room_bytes);
    g_string_append(markup, "<noscript><p>The flame graph needs JavaScript. The tables have its "
                            "main figures.</p></noscript></section>");
    pg_html_write((PgHtml *)document, PG_HTML_ALONE, markup);
}
