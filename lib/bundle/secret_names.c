#include "lib/bundle/secret_names.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/bundle/pattern.h"

const PgSecretPlace PG_SECRET_PLACES[] = {
    /* pagein's own secrets. The last three of these rows hold for any $XDG_CONFIG_HOME. */
    {"/.config/pagein/", "*"},
    {"/etc/pagein/", "*"},
    {"/pagein/", "clickhouse"},
    {"/pagein/", "*.key"},
    {"/pagein/collector/", "keyring"},

    /* The system's secrets. */
    {"/etc/", "shadow*"},
    {"/etc/", "gshadow*"},
    {"/etc/security/", "opasswd"},
    {"/etc/ssl/private/", "*"},
    {"/etc/pki/tls/private/", "*"},
    {"/etc/credstore/", "*"},
    {"/etc/credstore.encrypted/", "*"},
    {"/etc/apt/", "auth.conf*"},
    {"/etc/mysql/", "debian.cnf"},
    {"/etc/ppp/", "*-secrets"},
    {"/etc/NetworkManager/system-connections/", "*"},
    {"/run/secrets/", "*"},
    {"/run/credentials/", "*"},

    /* Key rings and password managers. */
    {"/.gnupg/private-keys-v1.d/", "*"},
    {"/.gnupg/openpgp-revocs.d/", "*"},
    {"/.gnupg/", "secring.gpg"},
    {"/.local/share/keyrings/", "*"},
    {"/.local/share/kwalletd/", "*"},
    {"/.local/share/python_keyring/", "*"},
    {"/.password-store/", "*"},
    {"/.secrets/", "*"},

    /* Clouds and containers. */
    {"/.aws/sso/cache/", "*"},
    {"/.aws/cli/cache/", "*"},
    {"/.azure/", "*[Tt]oken*"},
    {"/.azure/", "service_principal_entries.*"},
    {"/.config/gcloud/", "*.db"},
    {"/.config/gcloud/legacy_credentials/", "*"},
    {"/.config/doctl/", "config.yaml"},
    {"/.config/hcloud/", "cli.toml"},
    {"/.docker/", "config.json"},
    {"/.kube/", "config*"},
    {"/containers/", "auth.json"},
    {"/helm/registry/", "config.json"},

    /* Package managers and version control. */
    {"/.m2/", "settings-security.xml"},
    {"/.composer/", "auth.json"},
    {"/.config/composer/", "auth.json"},
    {"/.config/pypoetry/", "auth.toml"},
    {"/.config/gh/", "hosts.yml"},
    {"/.config/glab-cli/", "config.yml"},
    {"/.config/", "hub"},
    {"/.subversion/auth/", "*"},
    {0},
};

gboolean pg_path_is_public(const char *path)
{
    static PgPattern endings = {.text = "[._-](pub|crt|example|sample|template|tmpl|dist)$"};
    return pg_pattern_is_in(&endings, path, -1);
}

/* An editor's or a user's copy of a secret is one too. */
static gboolean is_secret_name(const char *name)
{
    static PgPattern names = {
        .text =
            /* Go's defaults and files of trusted certificates are judged by their content. */
        "(?xs) ^ (?! go\\.env $ | (?i: .* (?: trust | cacerts ) .* ) \\.(?:p12|jks|bks) $ ) (?:"
        /* Variables of the environment. */
        "  \\.env (?:[._-].*)? | \\.envrc | \\.flaskenv | .+\\.env"
        /* Private keys and keystores. */
        "| id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)? | ssh_host_.+_key | krb5cc_.+ | \\.keystore"
        "| .+\\.(?:p12|pfx|ppk|jks|jceks|bks|keystore|keytab|kdbx?|keychain|kwl)"
        /* Logins to hosts, displays and databases. */
        "| [._]netrc | \\.authinfo(?:\\.gpg)? | \\.?htpasswd | \\.htdigest | "
        "\\.(?:X|ICE)authority"
        "| \\.pgpass | \\.my(?:login)?\\.cnf | \\.erlang\\.cookie | \\.smbcredentials"
        /* Clouds and containers. */
        "| \\.s3cfg | \\.boto | \\.passwd-s3fs | rclone\\.conf | \\.vault[-_](?:token|pass.*)"
        "| \\.dockercfg | \\.dockerconfigjson | (?:.+\\.)?kubeconfig | \\.terraformrc"
        "| .+\\.tf(?:state|vars) | application_default_credentials\\.json"
        /* Package managers and version control. */
        "| \\.npmrc | \\.pypirc | \\.git-credentials | \\.gitcookies | \\.cvspass"
        /* What calls itself a secret, unless it is code. */
        "| \\.?credentials | \\.secrets? | master\\.key | .+\\.secrets?"
        "| \\.?(?:credentials|secrets?) (?:\\.\\w+)? "
        "\\.(?:json|toml|ya?ml|ini|conf|cfg|properties)"
        /* Histories of shells and other prompts, and what browsers remember. */
        "| \\.[\\w.-]*history | fish_history | \\.histfile | \\.dbshell | \\.lesshst | "
        "\\.viminfo"
        "| logins\\.json | key[34]\\.db | cookies\\.sqlite | Login\\ Data | Cookies"
        ") (?: ~ | \\.(?:bak|backup|old|orig|save|swp) )? $"};
    return pg_pattern_is_in(&names, name, -1);
}

static gboolean is_in_secret_place(const char *path)
{
    for (const PgSecretPlace *place = PG_SECRET_PLACES; place->folder; place++)
        for (const char *found = path; (found = strstr(found, place->folder)); found++)
            if (fnmatch(place->glob, found + strlen(place->folder), 0) == 0)
                return TRUE;
    return FALSE;
}

gboolean pg_path_is_secret(const char *path)
{
    return (is_secret_name(strrchr(path, '/') + 1) || is_in_secret_place(path)) &&
           !pg_path_is_public(path);
}

gboolean pg_option_names_secret(const char *option)
{
    static PgPattern names = {.text = "(?xi) ^ [^=]* (?: key[-_]?file | credentials?"
                                      "| (?:credentials?|pass(?:word|wd|phrase)?|pw|secrets?|token)"
                                      "  [-_]?(?:file|path) ) ="};
    return pg_pattern_is_in(&names, option, -1);
}
