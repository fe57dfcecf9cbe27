#include <unistd.h>

#include "cli/command.h"
#include "lib/base/error.h"
#include "lib/net/keyring.h"
#include "lib/recording/output.h"

typedef struct {
    char *folder;
    char *output;
    gboolean send;
    gboolean read;
    gboolean json;
} Options;

static void options_clear(Options *options)
{
    g_free(options->folder);
    g_free(options->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static gboolean list(PgKeyring *keyring, const char *name G_GNUC_UNUSED, const Options *options,
                     GError **error G_GNUC_UNUSED)
{
    g_autoptr(PgDocument) document = cli_document_new(options->json, stdout);
    const GPtrArray *entries = pg_keyring_entries(keyring);
    PG_PUT_TABLE (document, .key = "keys") {
        for (guint i = 0; i < entries->len; i++) {
            const PgKeyringEntry *entry = entries->pdata[i];
            pg_put_row(document);
            pg_put(document, "name", "Name", pg_text(entry->name));
            pg_put(document, "rights", "May", pg_text(pg_rights_name(entry->rights)));
            pg_put(document, "created", "Created", pg_date(entry->created_s));
        }
    }
    return TRUE;
}

static gboolean add(PgKeyring *keyring, const char *name, const Options *options, GError **error)
{
    PgRights rights = (options->send ? PG_MAY_SEND : 0) | (options->read ? PG_MAY_READ : 0);
    if (!rights)
        return pg_fail(error, PG_ERROR_USAGE, "key add needs --send, --read or both");
    g_autofree char *path =
        options->output ? g_strdup(options->output) : g_strconcat(name, ".key", NULL);
    if (!pg_keyring_add(keyring, name, rights, path, error))
        return FALSE;
    gboolean is_stream = pg_output_descriptor(path) >= 0;
    if (!pg_keyring_save(keyring, options->folder, error)) {
        if (!is_stream)
            unlink(path);
        return FALSE;
    }
    if (is_stream)
        pg_say("made a key to %s; keep it private, as ~/.config/pagein/%s.key on the client",
               pg_rights_name(rights), name);
    else
        pg_say("wrote %s, a key to %s; move it to ~/.config/pagein/ on the client", path,
               pg_rights_name(rights));
    return TRUE;
}

static gboolean withdraw(PgKeyring *keyring, const char *name, const Options *options,
                         GError **error)
{
    if (!pg_keyring_revoke(keyring, name, error) ||
        !pg_keyring_save(keyring, options->folder, error))
        return FALSE;
    pg_say("revoked the key '%s'", name);
    return TRUE;
}

typedef gboolean (*Action)(PgKeyring *keyring, const char *name, const Options *options,
                           GError **error);

static Action choose(GStrv operands, GError **error)
{
    Action action = g_str_equal(operands[0], "list")     ? list
                    : g_str_equal(operands[0], "add")    ? add
                    : g_str_equal(operands[0], "revoke") ? withdraw
                                                         : NULL;
    if (!action)
        pg_fail(error, PG_ERROR_USAGE, "key takes list, add or revoke, not '%s'", operands[0]);
    else if (action == list && operands[1])
        pg_fail(error, PG_ERROR_USAGE, "unexpected argument '%s'", operands[1]);
    else if (action != list && !operands[1])
        pg_fail(error, PG_ERROR_USAGE, "key %s needs a NAME", operands[0]);
    else
        return action;
    return NULL;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        {"send", 0, 0, G_OPTION_ARG_NONE, &options.send, "The new key may send runs", NULL},
        {"read", 0, 0, G_OPTION_ARG_NONE, &options.read, "The new key may read runs", NULL},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output,
         "The new key's file, or - for standard output (default: NAME.key)", "FILE"},
        {"keys", 0, 0, G_OPTION_ARG_FILENAME, &options.folder,
         "The collector's --keys (default: $XDG_CONFIG_HOME/pagein)", "DIR"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Print the list as JSON", NULL},
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, entries, NULL, 1, 2, error);
    Action action = operands ? choose(operands, error) : NULL;
    if (!action)
        return 1;
    if (action != add && (options.output || options.send || options.read))
        return pg_fail(error, PG_ERROR_USAGE, "--send, --read and -o are for `pagein key add`");
    int lock = pg_keyring_lock(options.folder, error);
    if (lock < 0)
        return 1;
    g_autoptr(PgKeyring) keyring = pg_keyring_load(options.folder, error);
    gboolean done = keyring && action(keyring, operands[1], &options, error);
    close(lock);
    return !done;
}

const CliCommand cli_key = {
    .name = "key",
    .operands = "list | add NAME | revoke NAME",
    .summary = "List, add and revoke a collector's keys",
    .details = "Run it on the collector's host, under its account. A running collector follows\n"
               "at once, and closes the connections of a revoked key.\n\nExamples:\n"
               "  pagein key add web1 --send\n"
               "  pagein key revoke web1\n",
    .run = run,
};
