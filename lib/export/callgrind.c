#include "lib/export/callgrind.h"

#include <inttypes.h>

#include "lib/base/printable.h"
#include "lib/recording/bytes.h"

typedef struct {
    GString *out;
    gboolean timed;
    GHashTable *modules;   /* the id of each module, by name */
    GHashTable *files;     /* the id of each source file, by name */
    GHashTable *functions; /* the id of each function, by name */
    GHashTable *names;     /* the unique name of each PgCallFunction */
} Writer;

/*
 * Every name gets an id, so that a name which itself begins with "(1)" is not mistaken for an id.
 */
static void append_name(GString *out, const char *key, GHashTable *ids, const char *name)
{
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, name));
    if (id) {
        g_string_append_printf(out, "%s=(%u)\n", key, id);
        return;
    }
    id = g_hash_table_size(ids) + 1;
    g_hash_table_insert(ids, (char *)name, GUINT_TO_POINTER(id));
    g_autofree char *printable = pg_printable(name);
    g_string_append_printf(out, "%s=(%u) %s\n", key, id, printable);
}

static void append_function(const Writer *writer, const PgCallFunction *function, gboolean called)
{
    append_name(writer->out, called ? "cob" : "ob", writer->modules,
                function->module ? function->module : "???");
    append_name(writer->out, called ? "cfi" : "fl", writer->files, "???");
    append_name(writer->out, called ? "cfn" : "fn", writer->functions,
                g_hash_table_lookup(writer->names, function));
}

static void append_cost(const Writer *writer, const char *lead, const PgCost *cost)
{
    g_string_append_printf(writer->out, "%s %" PRIu64 " %" PRIu64, lead, cost->instructions,
                           cost->pages);
    if (writer->timed)
        g_string_append_printf(writer->out, " %" PRIu64, cost->ticks);
    g_string_append_c(writer->out, '\n');
}

/*
 * Returns a new table of a unique name for each function. Readers take two functions with one name
 * for the same function, so the later ones get a number.
 */
static GHashTable *name_apart(const PgCallProfile *profile)
{
    GHashTable *names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < profile->functions->len; i++) {
        PgCallFunction *function = profile->functions->pdata[i];
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, function->name)) + 1;
        g_hash_table_insert(counts, function->name, GUINT_TO_POINTER(count));
        g_hash_table_insert(names, function,
                            count > 1 ? g_strdup_printf("%s #%u", function->name, count)
                                      : g_strdup(function->name));
    }
    return names;
}

static void append_header(const Writer *writer, const Pagein__RunHeader *header)
{
    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    g_autofree char *command = pg_printable_command((const char *const *)words);
    g_string_append_printf(writer->out,
                           "# callgrind format\nversion: 1\ncreator: pagein\ncmd: %s\n"
                           "positions: line\nevent: Pages : Pages first touched\n%s\n",
                           command,
                           writer->timed
                               ? "event: Ticks : Real ticks under Valgrind\nevents: Ir Pages Ticks"
                               : "events: Ir Pages");
}

void pg_callgrind_append(GString *out, const PgCallProfile *profile,
                         const Pagein__RunHeader *header)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) names = name_apart(profile);
    Writer writer = {out, header->call_times, modules, files, functions, names};
    append_header(&writer, header);
    append_cost(&writer, "summary:", &profile->cost);
    for (guint i = 0; i < profile->functions->len; i++) {
        const PgCallFunction *function = profile->functions->pdata[i];
        g_string_append_c(out, '\n');
        append_function(&writer, function, FALSE);
        append_cost(&writer, "0", &function->calls.self);
        for (guint j = 0; j < function->callees->len; j++) {
            const PgCallArc *arc = function->callees->pdata[j];
            append_function(&writer, arc->callee, TRUE);
            /*
             * The count is at least 1. It may be 0 if a call's start was lost, but after calls=0 a
             * reader would take the cost for the caller's own.
             */
            g_string_append_printf(out, "calls=%" PRIu64 " 0\n", MAX(arc->calls.count, 1));
            append_cost(&writer, "0", &arc->calls.total);
        }
    }
    g_string_append_c(out, '\n');
    append_cost(&writer, "totals:", &profile->cost);
}
