#include "cli/footprint/report.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "lib/base/error.h"
#include "lib/report/document.h"
#include "lib/report/value.h"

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

static void put_uses(PgDocument *document, uint32_t uses, int error)
{
    g_autofree char *text = pg_footprint_describe_uses(uses);
    PgValue failure = pg_text(uses & PG_USE_BIT(FAIL) ? strerrorname_np(error) : NULL);
    pg_put(document, NULL, "Uses",
           PG_PHRASE("{}{}", pg_text(text), pg_if(failure.is_known, PG_PHRASE(" ({})", failure))));
    pg_put_list(document, "uses");
    for (int use = 1; use < PG_USE_COUNT; use++)
        if (uses & 1u << use)
            pg_put(document, NULL, NULL, pg_text(pg_use_name(use)));
    pg_put_end(document);
    pg_put(document, "error", NULL, failure);
}

static void put_entry(PgDocument *document, const PgBundleEntry *entry)
{
    static const PgUsedPath unused = {0};
    const PgUsedPath *used = entry->used ?: &unused;
    gboolean is_file = S_ISREG(entry->mode);
    gboolean knows_touches = is_file && used->knows_touches;
    const char *fate = pg_fate_name(entry->fate);
    pg_put_row(document);
    pg_put(document, "path", NULL, pg_text(entry->path));
    pg_put(document, "type", NULL, pg_text(type_of(entry->mode)));
    pg_put(document, "target", NULL, pg_text(entry->target));
    pg_put(document, "status", NULL, pg_text(fate));
    pg_put(document, "changed", NULL, pg_text(changes[entry->change]));
    pg_put(document, "size_bytes", "Size", pg_if(is_file, pg_size(entry->size_bytes)));
    pg_put(document, "touched_bytes", NULL, pg_if(knows_touches, pg_size(used->touched_bytes)));
    pg_put(document, "touched_share", "Touched",
           pg_if(knows_touches, pg_share(used->touched_bytes, pg_used_path_size(used))));
    pg_put(document, "faulted_bytes", "Faulted in", pg_nonzero(pg_size(used->faulted_bytes)));
    pg_put(document, "read_bytes", "Read", pg_quiet(pg_size(used->read_bytes)));
    pg_put(document, "written_bytes", "Written", pg_quiet(pg_size(used->written_bytes)));
    put_uses(document, used->uses, used->error);
    pg_put(document, NULL, "Status",
           pg_text(entry->fate != PG_FATE_PACKED ? fate
                   : entry->change               ? "changed"
                                                 : NULL));
    pg_put(document, NULL, "Path",
           PG_PHRASE("{}{}{}", pg_text(entry->path), pg_text(S_ISDIR(entry->mode) ? "/" : NULL),
                     pg_if(entry->target, PG_PHRASE(" -> {}", pg_text(entry->target)))));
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
    return pg_value_text(PG_PHRASE("{} of {}, {}, {}, {}", pg_count_of(file_count, "file"),
                                   pg_size(bundle->held_bytes), pg_count_of(link_count, "link"),
                                   pg_count_of(folder_count, "folder"),
                                   pg_count_of(name_count, "stand-in")));
}

static void put_total(PgDocument *document, const PgBundle *bundle)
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
    PgValue touched =
        PG_PHRASE("; {} of the bytes were touched", pg_share(touched_bytes, known_bytes));
    pg_put_paragraph(
        document, PG_PHRASE("{}{}", pg_text(contents), pg_if(knows_all && known_bytes, touched)));
}

static gboolean is_listed(const PgBundleEntry *entry, gboolean all)
{
    if (entry->fate == PG_FATE_EXCLUDED)
        return FALSE;
    if (all)
        return entry->used || pg_fate_is_held(entry->fate);
    gboolean is_needed =
        entry->is_included || entry->is_data || (entry->used && entry->used->need == PG_NEED_WHOLE);
    return is_needed && (entry->fate != PG_FATE_PASSAGE || !entry->is_excluded);
}

void cli_footprint_list(const PgBundle *bundle, gboolean all, gboolean json)
{
    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    PG_PUT_TABLE (document, .key = "paths")
        for (guint i = 0; i < bundle->entries->len; i++)
            if (is_listed(bundle->entries->pdata[i], all))
                put_entry(document, bundle->entries->pdata[i]);
    put_total(document, bundle);
}

static void put_users(PgDocument *document, const PgBundleEntry *entry, const char *const *sources)
{
    for (guint i = 0; entry->used && i < entry->used->user_count; i++) {
        const PgPathUser *user = &entry->used->users[i];
        pg_put_row(document);
        pg_put(document, "path", NULL, pg_text(entry->path));
        pg_put(document, "status", NULL, pg_text(pg_fate_name(entry->fate)));
        pg_put(document, "source", sources[1] ? "Source" : NULL, pg_text(sources[user->run]));
        pg_put(document, "pid", "PID", pg_id(user->pid));
        pg_put(document, "program", "Program", pg_text(user->program));
        put_uses(document, user->uses, entry->used->error);
        pg_put(document, "asked", "Asked for", pg_text(user->asked));
    }
}

static void show_reasons(PgDocument *document, const PgBundleEntry *entry,
                         const char *const *sources)
{
    static const char *const fates[PG_FATE_COUNT] = {
        "is packed",
        "is packed empty, since the run only wrote to it",
        "is packed, as a folder on the way",
        "gets a stand-in, since it is in a folder that was listed",
        "is left out: the run created it",
        "is left out: every look-up of it failed",
        "is left out: it belongs to the kernel",
        "is left out: it is a socket or a device",
        "is left out: its data folder no longer has it",
        "is left out by --under or --exclude",
        "is left out: it may be a secret",
        "is left out: the run removed it",
        "is left out: it is gone",
        "is left out: it cannot be read",
    };
    pg_put_line(document, PG_PHRASE("{} {}{}", pg_text(entry->path), pg_text(fates[entry->fate]),
                                    pg_text(entry->is_included ? " (--include)"
                                            : entry->is_data   ? " (--data)"
                                                               : NULL)));
    PG_PUT_TABLE (document, .indent = 2)
        put_users(document, entry, sources);
    if (entry->used && entry->used->has_more_users)
        pg_put_line(document, pg_text("  and more processes"));
}

gboolean cli_footprint_why(const PgBundle *bundle, const char *path, const char *const *sources,
                           gboolean json, GError **error)
{
    /* If the path is a link, the first entry is the link and the second is what it leads to. */
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    for (int follows = FALSE; follows <= TRUE; follows++) {
        g_autofree char *resolved = pg_bundle_resolve(bundle, path, follows);
        PgBundleEntry *entry = g_hash_table_lookup(bundle->by_path, resolved);
        if (entry && !g_ptr_array_find(entries, entry, NULL) &&
            (entry->used || pg_fate_is_held(entry->fate)))
            g_ptr_array_add(entries, entry);
    }
    if (entries->len == 0)
        return pg_fail(
            error, PG_ERROR_FAILED,
            "no recorded process used %s; --all lists every path, and --include adds one", path);

    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    pg_put_list(document, NULL);
    for (guint i = 0; i < entries->len; i++)
        (document->is_for_people ? show_reasons : put_users)(document, entries->pdata[i], sources);
    pg_put_end(document);
    return TRUE;
}

static guint warn_of(const PgBundle *bundle, PgFate fate, PgAlteration change, const char *trouble)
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
    guint dropped_count = 0;
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        if (!pg_fate_is_held(entry->fate))
            continue;
        if (entry->dropped && ++dropped_count <= MAX_WARNED_PATHS)
            pg_say("%s is packed without %s", entry->path, entry->dropped);
    }
    if (dropped_count > MAX_WARNED_PATHS)
        pg_say("and so for %u more", dropped_count - MAX_WARNED_PATHS);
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
    CliShortfall shortfall = {0};
    if (packs) {
        warn_of(bundle, PG_FATE_EMPTIED, 0,
                "was only written to, and is packed empty; --include packs what it holds");
        warn_of_rights(bundle);
    }
    warn_of(bundle, 0, PG_CHANGED_SINCE,
            "has changed since the recording; the bundle has it as it is now");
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
