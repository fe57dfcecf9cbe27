#include "formats/bundle_secrets.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#define HEAD_BYTES 65536
#define SHORTEST_KEY_LINE 32

/* A star matches slashes too. */
static const char *const FOLDER_GLOBS[] = {
    "*/etc/shadow*",
    "*/etc/gshadow*",
    "*/etc/security/opasswd",
    "*/etc/ssl/private/*",
    "*/ssh_host_*_key",
    "*/.gnupg/private-keys-v1.d/*",
    "*/.gnupg/secring.gpg",
    "*/.aws/sso/cache/*",
    "*/.docker/config.json",
    "*/containers/auth.json",
    "*/.kube/config",
    "*/.config/gh/hosts.yml",
    "*/.config/gcloud/*.db",
    "*/.local/share/keyrings/*",
    "*/.password-store/*",
    "*/pagein/*.key",
    "*/pagein/collector/keyring",
    "/run/secrets/*",
    "/run/credentials/*",
    "*/.env.local",
    "*/.env.*.local",
    "*/.env.production",
};

static const char *const NAMES[] = {
    "id_rsa",      "id_dsa",           "id_ecdsa",         "id_ecdsa_sk",
    "id_ed25519",  "id_ed25519_sk",    ".netrc",           ".pgpass",
    ".my.cnf",     ".git-credentials", ".npmrc",           ".pypirc",
    ".env",        ".htpasswd",        ".vault-token",     ".Xauthority",
    "credentials", "credentials.json", "credentials.toml", "application_default_credentials.json",
    NULL,
};

static const char *const ENDINGS[] = {".p12", ".pfx", ".keytab", ".kdbx", ".ppk", ".jks"};

gboolean pg_path_is_secret(const char *path)
{
    if (g_strv_contains(NAMES, strrchr(path, '/') + 1))
        return TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(ENDINGS); i++)
        if (g_str_has_suffix(path, ENDINGS[i]))
            return TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(FOLDER_GLOBS); i++)
        if (fnmatch(FOLDER_GLOBS[i], path, 0) == 0)
            return TRUE;
    return FALSE;
}

/* Code that parses keys has their first line too, but nothing like a key after it. */
static gboolean starts_key(const char *text)
{
    static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    if (g_str_has_prefix(text, " BLOCK"))
        text += strlen(" BLOCK");
    if (!g_str_has_prefix(text, "-----"))
        return FALSE;
    text += strspn(text, "-");
    while (g_ascii_isspace(*text) || g_str_has_prefix(text, "\\n") || g_str_has_prefix(text, "\\r"))
        text += *text == '\\' ? 2 : 1;
    return strspn(text, base64) >= SHORTEST_KEY_LINE || g_str_has_prefix(text, "Proc-Type:") ||
           g_str_has_prefix(text, "Version:") || g_str_has_prefix(text, "Comment:");
}

/* PKCS #1, PKCS #8 and SEC 1: a sequence that fills the file, and begins with version 0 or 1. */
static gboolean is_der_key(const guchar *bytes, size_t size_bytes)
{
    if (size_bytes < SHORTEST_KEY_LINE || bytes[0] != 0x30 || bytes[1] > 0x82)
        return FALSE;
    size_t start = bytes[1] < 0x80 ? 2 : 2 + bytes[1] - 0x80;
    size_t length = start == 4 ? (size_t)bytes[2] << 8 | bytes[3] : bytes[start - 1];
    return start + length == size_bytes && bytes[start] == 2 && bytes[start + 1] == 1 &&
           bytes[start + 2] <= 1;
}

gboolean pg_content_is_secret(int fd)
{
    static const char label[] = "PRIVATE KEY";
    char head[HEAD_BYTES + 1];
    ssize_t size_bytes = pread(fd, head, HEAD_BYTES, 0);
    head[MAX(size_bytes, 0)] = '\0';
    for (const char *found = head; (found = strstr(found, label));)
        if (starts_key(found += strlen(label)))
            return TRUE;
    return is_der_key((const guchar *)head, MAX(size_bytes, 0));
}
