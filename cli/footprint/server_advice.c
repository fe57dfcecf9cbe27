#include "cli/footprint/server_advice.h"

#include "lib/base/error.h"
#include "lib/base/path_walk.h"

#define MAX_NAMED_PATHS 10
/* The clock of files is coarse, and a server's last write may come just after its last event. */
#define CLOCK_SLACK_NS UINT64_C(1000000000)

/*
 * A server commonly makes its data folder its working directory, so this returns the nearest such
 * folder above the entry, other than the one in which the run started. If there is none, it
 * returns the entry's own folder, or NULL for the root.
 */
static const PgBundleEntry *guess_data_folder(const PgBundleEntry *entry, const char *start)
{
    for (const PgBundleEntry *above = entry->parent; above; above = above->parent)
        if (above->used && above->used->uses & PG_USE_BIT(ENTER) &&
            !pg_path_is_within(start, above->path))
            return above;
    return entry->parent;
}

void cli_footprint_warn_of_image(const PgBundle *bundle)
{
    const PgFootprint *runs = bundle->footprint;
    /* A status above 128 commonly stands for the signal that stopped the server. */
    if (runs->exit_status && runs->exit_status <= 128)
        pg_say("the recorded command failed with status %u, so the image may lack what a good run "
               "needs",
               runs->exit_status);
    const PgBundleEntry *shadow = g_hash_table_lookup(bundle->by_path, "/etc/shadow");
    if (shadow && shadow->fate == PG_FATE_SECRET)
        pg_say("su fails without /etc/shadow, which has this host's passwords and belongs in no "
               "image; record with setpriv or runuser in its place");
    if (runs->leaves_daemon)
        pg_say("the recorded command left a process in the background, but a container ends with "
               "its first process; keep a server in the foreground, as with nginx -g 'daemon off;' "
               "or redis-server --daemonize no");
    for (guint i = 0; i < runs->ports->len; i++) {
        const PgUsedPort *port = &g_array_index(runs->ports, PgUsedPort, i);
        if (port->on_loopback && !port->on_others)
            pg_say("the server listened on port %u of the loopback address, which a container's "
                   "published port does not reach; let it listen on 0.0.0.0, or share the host's "
                   "network",
                   port->number);
    }
}

void cli_footprint_suggest_data(const PgBundle *bundle, const char *directory)
{
    g_autofree char *start = pg_bundle_resolve(bundle, directory, TRUE);
    g_autoptr(GHashTable) said = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < bundle->entries->len && g_hash_table_size(said) < MAX_NAMED_PATHS; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        const PgBundleEntry *folder =
            entry->change == PG_CHANGED_BY_RUN || entry->fate == PG_FATE_REMOVED
                ? guess_data_folder(entry, start)
                : NULL;
        if (!folder || !g_hash_table_add(said, (void *)folder))
            continue;
        g_autofree char *quoted = g_shell_quote(folder->path);
        pg_say("if the server keeps its data there, pack all of that folder with --data %s",
               quoted);
    }
}

/* Returns whether a link in a data folder leads to something that is not wholly in the bundle. */
static gboolean warn_if_it_leads_out(const PgBundle *bundle, const PgBundleEntry *link)
{
    g_autofree char *path = pg_bundle_resolve(bundle, link->path, TRUE);
    const PgBundleEntry *end = pg_bundle_find(bundle, path);
    struct stat status;
    if (pg_path_is_kernels(path) || pg_bundle_stat(bundle, path, &status) != 0 ||
        (end && (end->is_data || end->is_included || !S_ISDIR(end->mode))))
        return FALSE;
    pg_say("%s leads out of its data folder; add %s with %s, or --exclude the link", link->path,
           path, S_ISDIR(status.st_mode) ? "--data" : "--include");
    return TRUE;
}

gboolean cli_footprint_judge_data(const PgBundle *bundle)
{
    const PgBundleEntry *newer = NULL;
    gboolean lacks_secret = FALSE, lacks_target = FALSE;
    guint log_count = 0;
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        lacks_secret |= entry->is_data && entry->fate == PG_FATE_SECRET;
        if (entry->fate != PG_FATE_PACKED)
            continue;
        if (entry->is_data && S_ISLNK(entry->mode))
            lacks_target |= warn_if_it_leads_out(bundle, entry);
        if (!S_ISREG(entry->mode))
            continue;
        if (entry->is_data && entry->modified_ns > bundle->footprint->end_ns + CLOCK_SLACK_NS)
            newer = entry;
        gboolean is_written =
            entry->is_data || (entry->change == PG_CHANGED_BY_RUN && bundle->footprint->is_server);
        if (is_written && entry->size_bytes && !entry->is_named && pg_path_names_log(entry->path) &&
            ++log_count <= MAX_NAMED_PATHS)
            pg_say("%s may be a log, and is packed with all that it holds; --exclude leaves it out",
                   entry->path);
    }
    if (newer)
        pg_say("%s is newer than the recording; if its server still runs, stop it and pack again",
               newer->path);
    if (lacks_secret)
        pg_say("a data folder is not whole without its likely secrets; name each of them with "
               "--include or --exclude");
    return !lacks_secret && !lacks_target;
}
