#include "footprint_report.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "stream/bytes.h"
#include "stream/error.h"
#include "table.h"

#define MAX_WARNED_PATHS 10

static const char *const changes[] = {NULL, "by the run", "since"};

static const char *type_of(uint32_t mode)
{
    return S_ISREG(mode)   ? "file"
           : S_ISDIR(mode) ? "folder"
           : S_ISLNK(mode) ? "link"
           : mode          ? "special"
                           : NULL;
}

static void set_uses(json_t *row, uint32_t uses, int error, gboolean json)
{
    if (!json) {
        g_autofree char *text = pg_footprint_describe_uses(uses);
        g_autofree char *whole = uses & PG_USE_BIT(FAIL) && strerrorname_np(error)
                                     ? g_strdup_printf("%s (%s)", text, strerrorname_np(error))
                                     : NULL;
        cli_set_text(row, "uses", whole ? whole : text);
        return;
    }
    json_t *names = json_array();
    for (int use = 1; use < PG_USE_COUNT; use++)
        if (uses & 1u << use)
            json_array_append_new(names, json_string(pg_use_name(use)));
    json_object_set_new(row, "uses", names);
    cli_set_text(row, "error", uses & PG_USE_BIT(FAIL) ? strerrorname_np(error) : NULL);
}

static void set_bytes(json_t *row, const char *key, gboolean known, uint64_t size_bytes)
{
    json_object_set_new(row, key, known ? json_integer((json_int_t)size_bytes) : json_null());
}

static void set_row(json_t *row, const PgBundleEntry *entry, gboolean json)
{
    static const PgUsedPath unused = {0};
    const PgUsedPath *used = entry->used ? entry->used : &unused;
    g_autofree char *shown = json ? NULL
                                  : g_strconcat(entry->path, S_ISDIR(entry->mode) ? "/" : "",
                                                entry->target ? " -> " : NULL, entry->target, NULL);
    cli_set_text(row, "path", json ? entry->path : shown);
    cli_set_text(row, "type", type_of(entry->mode));
    cli_set_text(row, "target", entry->target);
    gboolean is_plain = entry->fate == PG_FATE_PACKED && !json;
    cli_set_text(row, "status",
                 !is_plain       ? pg_fate_name(entry->fate)
                 : entry->change ? "changed"
                                 : NULL);
    cli_set_text(row, "changed", changes[entry->change]);

    gboolean is_file = S_ISREG(entry->mode);
    uint64_t recorded_bytes = pg_used_path_size(used);
    gboolean has_share = is_file && used->knows_touches && recorded_bytes;
    set_bytes(row, "size_bytes", is_file, entry->size_bytes);
    set_bytes(row, "touched_bytes", is_file && used->knows_touches, used->touched_bytes);
    json_object_set_new(row, "touched_share",
                        has_share ? json_real((double)used->touched_bytes / (double)recorded_bytes)
                                  : json_null());
    set_bytes(row, "faulted_bytes", used->faulted_bytes != 0, used->faulted_bytes);
    set_bytes(row, "read_bytes", json || used->read_bytes, used->read_bytes);
    set_bytes(row, "written_bytes", json || used->written_bytes, used->written_bytes);
    set_uses(row, used->uses, used->error, json);
}

static char *count_of(guint count, const char *noun)
{
    g_autofree char *number = cli_format(CLI_COUNT, count);
    return g_strdup_printf("%s %s%s", number, noun, count == 1 ? "" : "s");
}

char *cli_footprint_describe(const PgBundle *bundle)
{
    guint file_count = 0, link_count = 0, folder_count = 0, name_count = 0;
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        if (pg_fate_is_held(entry->fate))
            ++*(entry->fate == PG_FATE_NAME                              ? &name_count
                : S_ISDIR(entry->mode) || entry->fate == PG_FATE_PASSAGE ? &folder_count
                : S_ISLNK(entry->mode)                                   ? &link_count
                                                                         : &file_count);
    }
    g_autofree char *files = count_of(file_count, "file");
    g_autofree char *size = cli_format(CLI_BYTES, bundle->held_bytes);
    g_autofree char *links = count_of(link_count, "link");
    g_autofree char *folders = count_of(folder_count, "folder");
    g_autofree char *names = count_of(name_count, "stand-in");
    return g_strdup_printf("%s of %s, %s, %s, %s", files, size, links, folders, names);
}

static void print_total(const PgBundle *bundle)
{
    uint64_t known_bytes = 0, touched_bytes = 0;
    gboolean knows_all = TRUE;
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        if (entry->fate != PG_FATE_PACKED || !entry->used || !S_ISREG(entry->used->mode))
            continue;
        knows_all &= entry->used->knows_touches || entry->used->need != PG_NEED_WHOLE;
        known_bytes += pg_used_path_size(entry->used);
        touched_bytes += entry->used->touched_bytes;
    }
    g_autofree char *contents = cli_footprint_describe(bundle);
    g_autofree char *share = cli_format_share((double)touched_bytes / (double)MAX(known_bytes, 1));
    if (knows_all && known_bytes)
        printf("\n%s; %s of the bytes were touched\n", contents, share);
    else
        printf("\n%s\n", contents);
}

void cli_footprint_list(const PgBundle *bundle, gboolean all, gboolean json)
{
    static const CliColumn columns[] = {
        {"size_bytes", "Size", CLI_BYTES},
        {"touched_share", "Touched", CLI_SHARE},
        {"faulted_bytes", "Faulted in", CLI_BYTES},
        {"read_bytes", "Read", CLI_BYTES},
        {"written_bytes", "Written", CLI_BYTES},
        {"uses", "Uses", CLI_TEXT},
        {"status", "Status", CLI_TEXT},
        {"path", "Path", CLI_TEXT},
        {0},
    };
    g_autoptr(json_t) rows = json_array();
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        gboolean is_needed =
            entry->is_included || (entry->used && entry->used->need == PG_NEED_WHOLE);
        gboolean is_shown = entry->fate != PG_FATE_EXCLUDED && entry->fate != PG_FATE_PASSAGE;
        if (all ? entry->fate != PG_FATE_EXCLUDED && (entry->used || pg_fate_is_held(entry->fate))
                : is_needed &&
                      (is_shown || (entry->fate == PG_FATE_PASSAGE && !entry->is_excluded)))
            set_row(cli_add_row(rows), entry, json);
    }
    cli_print_rows(columns, rows, json);
    if (!json)
        print_total(bundle);
}

static void add_users(json_t *rows, const PgBundleEntry *entry, const char *const *sources,
                      gboolean json)
{
    for (guint i = 0; entry->used && i < entry->used->user_count; i++) {
        const PgPathUser *user = &entry->used->users[i];
        json_t *row = cli_add_row(rows);
        cli_set_text(row, "path", entry->path);
        cli_set_text(row, "status", pg_fate_name(entry->fate));
        cli_set_text(row, "source", json || sources[1] ? sources[user->run] : NULL);
        cli_set_count(row, "pid", user->pid);
        cli_set_text(row, "program", user->program);
        set_uses(row, user->uses, entry->used->error, json);
        cli_set_text(row, "asked", user->asked);
    }
}

static void print_reasons(const PgBundleEntry *entry, const char *const *sources)
{
    static const char *const fates[PG_FATE_COUNT] = {
        "is packed",
        "is packed, as a folder on the way",
        "gets a stand-in, since it is in a folder that was listed",
        "is left out: the run created it",
        "is left out: every look-up of it failed",
        "is left out: it belongs to the kernel",
        "is left out: it is a socket or a device",
        "is left out by --under or --exclude",
        "is left out: it may be a secret",
        "is left out: the run removed it",
        "is left out: it is gone",
        "is left out: it cannot be read",
    };
    static const CliColumn columns[] = {
        {"source", "Source", CLI_TEXT},   {"pid", "PID", CLI_ID},
        {"program", "Program", CLI_TEXT}, {"uses", "Uses", CLI_TEXT},
        {"asked", "Asked for", CLI_TEXT}, {0},
    };
    g_autoptr(json_t) rows = json_array();
    add_users(rows, entry, sources, FALSE);
    g_autofree char *path = pg_printable(entry->path);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %s%s\n", path, fates[entry->fate],
                    entry->is_included ? " (--include)" : "");
    if (json_array_size(rows))
        cli_table_append(text, columns, rows, (CliLayout){.indent = 2});
    if (entry->used && entry->used->has_more_users)
        g_string_append(text, "  and more processes\n");
    fputs(text->str, stdout);
}

gboolean cli_footprint_why(const PgBundle *bundle, const char *path, const char *const *sources,
                           gboolean json, GError **error)
{
    g_autoptr(json_t) rows = json_array();
    const PgBundleEntry *previous = NULL;
    /* A link, and then what it leads to. */
    for (int follows = FALSE; follows <= TRUE; follows++) {
        g_autofree char *resolved = pg_bundle_resolve(bundle, path, follows);
        const PgBundleEntry *entry = g_hash_table_lookup(bundle->by_path, resolved);
        if (!entry || entry == previous || (!entry->used && !pg_fate_is_held(entry->fate)))
            continue;
        if (json)
            add_users(rows, entry, sources, TRUE);
        else
            print_reasons(entry, sources);
        previous = entry;
    }
    if (!previous)
        return pg_fail(
            error, PG_ERROR_FAILED,
            "no recorded process used %s; --all lists every path, and --include adds one", path);
    if (json)
        cli_print_json(rows);
    return TRUE;
}

static guint warn_of(const PgBundle *bundle, PgFate fate, PgChange change, const char *trouble)
{
    guint count = 0;
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        gboolean is_meant = change ? entry->change == change : entry->fate == fate;
        /* A folder stands for all that is in it. */
        if (!is_meant || (!change && entry->parent && entry->parent->fate == fate))
            continue;
        if (++count <= MAX_WARNED_PATHS)
            pg_say("%s %s", entry->path, trouble);
    }
    if (count > MAX_WARNED_PATHS)
        pg_say("and so for %u more; --all lists them", count - MAX_WARNED_PATHS);
    return count;
}

static void warn_of_rights(const PgBundle *bundle)
{
    guint dropped_count = 0, owned_count = 0;
    const char *owned = NULL;
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        if (!pg_fate_is_held(entry->fate))
            continue;
        if (entry->dropped && ++dropped_count <= MAX_WARNED_PATHS)
            pg_say("%s is packed without %s", entry->path, entry->dropped);
        if (entry->has_other_owner && !owned_count++)
            owned = entry->path;
    }
    if (dropped_count > MAX_WARNED_PATHS)
        pg_say("and so for %u more", dropped_count - MAX_WARNED_PATHS);
    if (owned_count > 1)
        pg_say("%s and %u more belong to other users, and a bundle keeps no owners", owned,
               owned_count - 1);
    else if (owned)
        pg_say("%s belongs to another user, and a bundle keeps no owners", owned);
}

CliShortfall cli_footprint_warn(const PgBundle *bundle, gboolean packs)
{
    fflush(stdout);
    const GPtrArray *gaps = bundle->footprint->gaps;
    for (guint i = 0; i < gaps->len; i++)
        pg_say("files may be missing: %s", (const char *)gaps->pdata[i]);
    for (guint i = 0; i < bundle->idle_globs->len; i++)
        pg_say("--exclude '%s' matches nothing; --all lists every path",
               (const char *)bundle->idle_globs->pdata[i]);
    warn_of(bundle, PG_FATE_SECRET, 0, "may be a secret, and is left out; --include packs it");
    if (packs)
        warn_of_rights(bundle);
    warn_of(bundle, 0, PG_CHANGED_SINCE,
            "has changed since the recording; the bundle has it as it is now");
    CliShortfall shortfall = {0};
    shortfall.changed_count +=
        warn_of(bundle, 0, PG_CHANGED_BY_RUN,
                "was changed during the run; restore it with its old time, as `cp -p` does");
    shortfall.changed_count +=
        warn_of(bundle, PG_FATE_REMOVED, 0, "was removed by the run itself; restore it to pack it");
    shortfall.lacking_count +=
        warn_of(bundle, PG_FATE_MISSING, 0,
                "is gone since the recording; restore it, record again or --exclude it");
    shortfall.lacking_count += warn_of(bundle, PG_FATE_UNREADABLE, 0,
                                       "cannot be read; pack as a user who can, or --exclude it");
    return shortfall;
}
