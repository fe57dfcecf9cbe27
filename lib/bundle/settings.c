#include "lib/bundle/settings.h"

#include <jansson.h>
#include <signal.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/path_walk.h"
#include "lib/bundle/additions.h"
#include "lib/bundle/prefetch.h"
#include "lib/bundle/secret_content.h"
#include "lib/recording/bytes.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

void pg_image_choices_clear(PgImageChoices *choices)
{
    g_free(choices->entry_point);
    g_free(choices->command);
    g_free(choices->directory);
    g_free(choices->user);
    g_free(choices->stop_signal);
    g_strfreev(choices->variables);
    g_strfreev(choices->ports);
    g_strfreev(choices->volumes);
}

void pg_image_settings_clear(PgImageSettings *settings)
{
    g_strfreev(settings->entry_point);
    g_strfreev(settings->command);
    g_free(settings->directory);
    g_strfreev(settings->variables);
    g_strfreev(settings->ports);
    g_strfreev(settings->volumes);
}

/* Appends a word to a vector, which takes it over. */
static void append(GStrv *words, char *word)
{
    guint count = g_strv_length(*words);
    *words = g_renew(char *, *words, count + 2);
    (*words)[count] = word;
    (*words)[count + 1] = NULL;
}

static gboolean check_text(const char *option, const char *text, GError **error)
{
    return g_utf8_validate(text, -1, NULL) ||
           pg_fail(error, PG_ERROR_USAGE, "%s takes only UTF-8, as an image does", option);
}

static gboolean parse_json_words(const char *option, const char *text, GStrv *words, GError **error)
{
    json_t *list = json_loads(text, 0, NULL);
    gboolean is_list = json_is_array(list);
    for (size_t i = 0; is_list && i < json_array_size(list); i++)
        if ((is_list = json_is_string(json_array_get(list, i))))
            append(words, g_strdup(json_string_value(json_array_get(list, i))));
    json_decref(list);
    return is_list ||
           pg_fail(error, PG_ERROR_USAGE,
                   "%s begins with [, but is no JSON list of strings such as [\"nginx\", \"-t\"]",
                   option);
}

/* Reads a command, which is either words with a shell's quotes or a JSON list. */
static gboolean parse_words(const char *option, const char *text, GStrv *words, GError **error)
{
    if (!text)
        return TRUE;
    if (!check_text(option, text, error))
        return FALSE;
    text += strspn(text, " \t\n");
    if (!*text || *text == '[') {
        *words = g_new0(char *, 1);
        return !*text || parse_json_words(option, text, words, error);
    }
    return g_shell_parse_argv(text, NULL, words, NULL) ||
           pg_fail(error, PG_ERROR_USAGE, "%s has an unclosed quote, or no words: %s", option,
                   text);
}

static gboolean parse_variable(PgImageSettings *settings, const char *text, GError **error)
{
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    const char *value = text[strlen(name)] ? text + strlen(name) + 1 : g_getenv(name);
    if (!*name)
        return pg_fail(error, PG_ERROR_USAGE, "--env takes NAME=VALUE or NAME, and has no name");
    if (!value)
        return pg_fail(error, PG_ERROR_USAGE, "--env: %s is not set here; give %s=VALUE", name,
                       name);
    settings->variables = g_environ_setenv(settings->variables, name, value, TRUE);
    return check_text("--env", name, error) && check_text("--env", value, error);
}

static gboolean parse_port(PgImageSettings *settings, const char *text, GError **error)
{
    static const char *const protocols[] = {"tcp", "udp", "sctp", NULL};
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) parts = g_strsplit(lower, "/", 2);
    guint64 number;
    if (!parts[0] || !g_ascii_string_to_unsigned(parts[0], 10, 1, G_MAXUINT16, &number, NULL) ||
        (parts[1] && !g_strv_contains(protocols, parts[1])))
        return pg_fail(
            error, PG_ERROR_USAGE,
            "--port takes a number from 1 to 65535, as in 80 or 53/udp, not '%s'%s", text,
            strchr(text, ':') ? "; the host's port is chosen when the image is run" : "");
    append(&settings->ports, g_strdup_printf("%u/%s", (guint)number, parts[1] ?: "tcp"));
    return TRUE;
}

/* Returns the folder's path as a new string, or NULL if an image cannot have such a folder. */
static char *parse_folder(const char *option, const char *text, GError **error)
{
    if (!check_text(option, text, error))
        return NULL;
    g_autofree char *path =
        *text == '/' ? g_canonicalize_filename(text + strspn(text, "/"), "/") : NULL;
    if (path && (!path[1] || pg_footprint_takes_path(path)) && !pg_path_is_kernels(path))
        return g_steal_pointer(&path);
    pg_fail(error, PG_ERROR_USAGE,
            "%s takes an absolute path outside /proc, /sys and /dev, not '%s'", option, text);
    return NULL;
}

static gboolean parse_volume(PgImageSettings *settings, const char *text, GError **error)
{
    char *path = parse_folder("--volume", text, error);
    if (!path)
        return FALSE;
    append(&settings->volumes, path);
    return (path[1] && !strchr(path, ':')) ||
           pg_fail(
               error, PG_ERROR_USAGE,
               "--volume takes a folder below the image's root, not '%s'; what is mounted there "
               "is chosen when the image is run",
               text);
}

static gboolean parse_signal(const char *text, int *number, GError **error)
{
    const char *name = g_ascii_strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    guint64 given = 0;
    g_ascii_string_to_unsigned(text, 10, 1, NSIG, &given, NULL);
    for (*number = 1; *number < NSIG; ++*number)
        if (sigabbrev_np(*number) &&
            (given == (guint64)*number || g_ascii_strcasecmp(name, sigabbrev_np(*number)) == 0))
            return TRUE;
    return pg_fail(error, PG_ERROR_USAGE,
                   "--stop-signal takes a signal such as SIGQUIT, INT or 15, not '%s'", text);
}

gboolean pg_image_settings_parse(PgImageSettings *settings, const PgImageChoices *choices,
                                 GError **error)
{
    settings->variables = g_new0(char *, 1);
    settings->ports = g_new0(char *, 1);
    settings->volumes = g_new0(char *, 1);
    gboolean done =
        parse_words("--entrypoint", choices->entry_point, &settings->entry_point, error) &&
        parse_words("--cmd", choices->command, &settings->command, error) &&
        parse_signal(choices->stop_signal ?: "TERM", &settings->stop_signal, error) &&
        (!choices->directory ||
         (settings->directory = parse_folder("--workdir", choices->directory, error)));
    for (GStrv text = choices->variables; done && text && *text; text++)
        done = parse_variable(settings, *text, error);
    for (GStrv text = choices->ports; done && text && *text; text++)
        done = parse_port(settings, *text, error);
    for (GStrv text = choices->volumes; done && text && *text; text++)
        done = parse_volume(settings, *text, error);
    return done;
}

GStrv pg_image_settings_words(const PgImageSettings *settings, char *const *command)
{
    GStrv words = settings->has_plan
                      ? g_strdupv((char *[]){PG_BUNDLE_PREFETCHER, PG_BUNDLE_PLAN, "--", NULL})
                      : g_new0(char *, 1);
    for (GStrv word = settings->entry_point; *word; word++)
        append(&words, g_strdup(*word));
    for (; *command; command++)
        append(&words, g_strdup(*command));
    return words;
}

/* The environment is not recorded, but the folders in which the run found its programs are. */
static char *make_search_path(const PgBundle *bundle, const char *program)
{
    GString *search = g_string_new(":" USUAL_PATH ":");
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        for (guint j = 0;
             entry->fate == PG_FATE_PACKED && entry->used && j < entry->used->user_count; j++) {
            const PgPathUser *user = &entry->used->users[j];
            const char *path = user->asked && *user->asked == '/' ? user->asked : entry->path;
            if (!(user->uses & PG_USE_BIT(EXECUTE)) || !g_utf8_validate(path, -1, NULL))
                continue;
            const char *name = strrchr(path, '/');
            g_autofree char *folder = g_strdup_printf(":%.*s:", MAX((int)(name - path), 1), path);
            if (strstr(search->str, folder))
                continue;
            if (strcmp(name + 1, program) == 0)
                g_string_insert(search, 1, folder + 1);
            else
                g_string_append(search, folder + 1);
        }
    }
    g_string_truncate(search, search->len - 1);
    return g_string_free(g_string_erase(search, 0, 1), FALSE);
}

static gboolean holds_program(const PgBundle *bundle, const PgImageSettings *settings,
                              const char *name)
{
    g_auto(GStrv) folders = g_strsplit(
        strchr(name, '/') ? "." : g_environ_getenv(settings->variables, "PATH"), ":", -1);
    for (GStrv folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*name == '/' ? "/" : *folder, name, NULL);
        g_autofree char *resolved = pg_bundle_resolve_inside(bundle, settings->directory, path);
        const PgBundleEntry *entry = pg_bundle_find(bundle, resolved);
        if (entry && S_ISREG(entry->mode) && entry->mode & (S_IXUSR | S_IXGRP | S_IXOTH))
            return TRUE;
    }
    return FALSE;
}

/* As in a Dockerfile, a new entry point does not take the old command as its arguments. */
static gboolean complete_command(PgImageSettings *settings, const PgBundle *bundle,
                                 const Pagein__RunHeader *header, GError **error)
{
    settings->entry_point = settings->entry_point ?: g_new0(char *, 1);
    gboolean is_chosen = settings->command || *settings->entry_point;
    if (!settings->command)
        settings->command = pg_bytes_dup_all(header->command, is_chosen ? 0 : header->n_command);
    g_auto(GStrv) words = pg_image_settings_words(settings, settings->command);
    g_autofree char *search = make_search_path(bundle, words[0] ?: "");
    gboolean has_own_path = g_environ_getenv(settings->variables, "PATH") != NULL;
    settings->variables = g_environ_setenv(settings->variables, "PATH", search, FALSE);
    if (!is_chosen && pg_command_has_secret(words)) {
        pg_say("the recorded command may hold a secret, so the image has no command; give one "
               "with --cmd, or when you run it");
        g_strfreev(settings->command);
        settings->command = g_new0(char *, 1);
        return TRUE;
    }
    return !(is_chosen || has_own_path) || !words[0] || holds_program(bundle, settings, words[0]) ||
           pg_fail(
               error, PG_ERROR_FAILED,
               "the image would start %s, but the bundle has no such program%s; add a recording "
               "that runs it",
               words[0], has_own_path ? " in the PATH that you gave" : "");
}

/* A folder that the root does not have is made for the image's user to write in. */
static gboolean hold_folder(PgBundle *bundle, const PgAccount *user, const char *given,
                            GError **error)
{
    g_autofree char *path = pg_bundle_resolve_inside(bundle, "/", given);
    if (!path[1] || pg_path_is_kernels(path))
        return TRUE;
    PgBundleEntry *entry = pg_bundle_put(bundle, path, 0755, NULL, error);
    if (entry && !entry->inode) {
        entry->uid = user->uid;
        entry->gid = user->gid;
    }
    return entry != NULL;
}

gboolean pg_image_settings_complete(PgImageSettings *settings, const PgImageChoices *choices,
                                    PgBundle *bundle, const Pagein__RunHeader *header,
                                    GError **error)
{
    const PgFootprint *runs = bundle->footprint;
    if (choices->user && !pg_account_parse(&settings->user, bundle, choices->user, error))
        return FALSE;
    if (!choices->user && bundle->owners == PG_OWNERS_KEPT)
        pg_account_of_ids(&settings->user, bundle, runs->uid, runs->gid);
    if (settings->directory && !hold_folder(bundle, &settings->user, settings->directory, error))
        return FALSE;
    if (!settings->directory)
        settings->directory =
            header->directory.len ? pg_bytes_dup(header->directory) : g_strdup("/");
    for (GStrv volume = settings->volumes; *volume; volume++)
        if (!hold_folder(bundle, &settings->user, *volume, error))
            return FALSE;
    for (guint i = 0; !choices->ports && i < runs->ports->len; i++)
        append(&settings->ports,
               g_strdup_printf("%u/tcp", g_array_index(runs->ports, PgUsedPort, i).number));
    return complete_command(settings, bundle, header, error) &&
           pg_bundle_add_accounts(bundle, &settings->user, error);
}
