#include "lib/bundle/secret_content.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/bundle/pattern.h"
#include "lib/bundle/secret_names.h"

/* Only a file that is smaller than one block is searched as configuration. */
#define BLOCK_BYTES (1 << 18)
#define OVERLAP_BYTES 1024 /* Blocks overlap by more than the longest match of a key's pattern. */
#define SHORTEST_DER_KEY_BYTES 32

/* ---- Keys, which are secrets in any file ---- */

static gboolean has_key_block(const char *bytes, size_t size_bytes)
{
    /* Code that parses keys contains a key's first line too, but nothing like a key follows it. */
    static PgPattern block = {
        .text = "(?x) BEGIN\\ (?: [A-Z0-9\\ ]{0,24} PRIVATE\\ KEY (?:\\ BLOCK)? | "
                "OpenVPN\\ Static\\ key\\ V1 )"
                "\\ ?-{4,5} (?: [\\s\"',+\\#>] | \\\\{1,2}[nr] | \\\\\\n ){1,80}+"
                "(?: [A-Za-z0-9+/]{32} | (?:Proc-Type|Version|Comment):\\ [\"\\w] )"};
    /* This matches a key of age, or a PEM key's first line in base64, as Kubernetes keeps it. */
    static PgPattern line = {
        .text = "(?x) AGE-SECRET-KEY-1[0-9A-Z]{58}"
                "| LS0tLS1CRUdJTi (?: BQUklWQVRFIEtFWS | BSU0EgUFJJVkFURSBL | BFQyBQUklWQVRFIEtF"
                "                   | BPUEVOU1NIIFBSSVZBVEUg | BFTkNSWVBURUQgUFJJVkFURSBL )"
                "  [A-Za-z0-9+/]{40}"};
    return pg_pattern_is_in(&block, bytes, (gssize)size_bytes) ||
           pg_pattern_is_in(&line, bytes, (gssize)size_bytes);
}

/*
 * Searches the file for a key from the end of its first block on, and skips its holes. `block` is
 * the buffer to read into.
 */
static gboolean has_later_key_block(int fd, char *block, uint64_t searched_bytes)
{
    for (off_t offset = BLOCK_BYTES - OVERLAP_BYTES; (uint64_t)offset < searched_bytes;
         offset += BLOCK_BYTES - OVERLAP_BYTES) {
        off_t data = lseek(fd, offset, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return FALSE;
        offset = MAX(offset, data);
        ssize_t got = pread(fd, block, BLOCK_BYTES, offset);
        if (got <= 0 || has_key_block(block, got))
            return got > 0;
    }
    return FALSE;
}

/*
 * A key in PKCS #1, PKCS #8 or SEC 1 is a sequence that fills the file and begins with version 0 or
 * 1.
 */
static gboolean is_der_key(const guchar *bytes, size_t size_bytes)
{
    if (size_bytes < SHORTEST_DER_KEY_BYTES || bytes[0] != 0x30 || bytes[1] > 0x82)
        return FALSE;
    size_t start = bytes[1] < 0x80 ? 2 : 2 + bytes[1] - 0x80;
    size_t length = start == 4 ? (size_t)bytes[2] << 8 | bytes[3] : bytes[start - 1];
    return start + length == size_bytes && bytes[start] == 2 && bytes[start + 1] == 1 &&
           bytes[start + 2] <= 1;
}

static gboolean is_key_file(const char *bytes, size_t size_bytes)
{
    static PgPattern kinds = {
        .text =
            "(?xs) \\A (?:"
            /* PKCS #12 with a bag for a key, and encrypted PKCS #8. */
            "  \\x30 .{1,4} \\x02\\x01\\x03 \\x30 .* "
            "\\x2a\\x86\\x48\\x86\\xf7\\x0d\\x01\\x0c\\x0a\\x01"
            "  [\\x01\\x02\\x05]"
            "| \\x30 .{1,3} \\x30 .{1,2} \\x06 . \\x2a\\x86\\x48\\x86\\xf7\\x0d\\x01 [\\x05\\x0c]"
            /* Java's keystores with a protected key. One of trusted certificates has none. */
            "| \\xfe\\xed\\xfe\\xed .* \\x2b\\x06\\x01\\x04\\x01\\x2a\\x02\\x11\\x01\\x01"
            "| \\xce\\xce\\xce\\xce \\x00\\x00\\x00\\x02"
            /* OpenPGP's packet of a secret key, GnuPG's own files, KeePass and PuTTY. */
            "| (?: \\x94 . | \\x95 .. | \\xc5 ..? ) \\x04 .... [\\x01\\x11\\x13\\x16] [\\x03-\\x10]"
            "| (?: Created: [^\\n]* \\n Key:\\  )? \\( (?:\\d+:)? (?:protected-)? private-key"
            "| \\x03\\xd9\\xa2\\x9a | PuTTY-User-Key-File-\\d"
            ")"};
    return is_der_key((const guchar *)bytes, size_bytes) ||
           pg_pattern_is_in(&kinds, bytes, (gssize)size_bytes);
}

/* ---- Tokens and passwords, which are secrets in a user's own text ---- */

/* Tells whether the text has a token that its form alone gives away, wherever it stands. */
static gboolean has_token(const char *text)
{
    static PgPattern forms = {
        .text =
            "(?x) \\b (?: gh[pousr]_[A-Za-z0-9]{36} | github_pat_\\w{40} | glpat-[\\w-]{20}"
            "| npm_[A-Za-z0-9]{36} | pypi-AgE[\\w-]{40} | hf_[A-Za-z]{34} | xox[abpr]-\\d[\\w-]{20}"
            "| A[KS]IA[A-Z0-9]{16}\\b | [rs]k_live_\\w{20} | sk-(?:ant|proj)-[\\w-]{40}"
            "| hvs\\.[\\w-]{24} | eyJ[\\w-]{8,}+\\.eyJ[\\w-]{8,}+\\.[\\w-]{20} )"};
    return pg_pattern_is_in(&forms, text, -1);
}

/* Tells whether the text has a line that only a file of credentials has. */
static gboolean has_login(const char *text)
{
    static PgPattern forms = {
        .text =
            "(?xmi) ^ \\h* [\\#;] .* (*SKIP)(*FAIL)"
            /* A URL with a password, a header of HTTP, a line of .netrc, and one of /etc/shadow. */
            "| :// [^\\s:/@]*+ : [^\\s/@$<{%*] [^\\s/@]*+ @ [\\w\\[]"
            "| authorization [\"']? \\h* [:=] \\h* [\"']? (?:basic|bearer|token) \\h+ [\\w+/.-]{6}"
            "| \\b machine \\h+ \\S+ \\s+ login \\h+ \\S+ \\s+ password \\h+ \\S"
            "| ^ [\\w.-]++ : \\$ (?:[156y]|2[aby]|apr1|argon2id?) \\$"
            /* A name of a data source in Go's form, a line of .pgpass, and a Kubernetes secret. */
            "| \\w : [^\\s:/@$<{%*] [^\\s:/@]*+ @ (?:tcp|unix) \\("
            "| ^ [\\w.*/-]++ : (?:\\d{4,5}|\\*) : [\\w*-]++ : [\\w*@.-]++ : [^\\s:]++ \\r? $"
            "| ^ kind: \\h* Secret \\r? $ (?s: .*? ) ^ (?:string)? data: \\h* \\r? $"
            /* A pagein key or keyring, and the private part of a JSON Web Key. */
            "| ^ \\W{0,8} \\[ \\h* pagein\\ key(?:ring)? \\h* \\]"
            "| \"d\" \\h* : \\h* \"[\\w-]{43,}+\""};
    return pg_pattern_is_in(&forms, text, -1);
}

/* Tells whether an assigned value stands for a secret that is kept elsewhere, or for no secret. */
static gboolean is_placeholder(const char *value)
{
    static PgPattern forms = {
        .text = "(?xi) ^ (?: $ | [|>] [+-]? $ | [\\[{] | < .* > $ | [*x.]{3,} $ | [~.]{0,2} /"
                "| \\$ (?: [{(] | (?-i: [A-Z\\d_]+ | [a-z\\d_]+ | [A-Za-z_]+ ) $ )"
                "| % [({\\w] | @ \\w+ @ $ | [\\w.]+ [(\\[] | https?:// "
                "| [~^] \\d | (?: true|false|yes|no|on|off|none|null|nil|[01~]|required|optional ) "
                "$ )"};
    return pg_pattern_is_in(&forms, value, -1);
}

static gboolean has_group(const GMatchInfo *match, const char *name)
{
    int start = -1;
    return g_match_info_fetch_named_pos(match, name, &start, NULL) && start >= 0;
}

typedef enum {
    TEXT_CODE, /* Code has examples and defaults, so only a random-looking value is a secret. */
    TEXT_SETTINGS_CODE, /* A value is a literal only if it is in quotes or looks random. */
    TEXT_SHARED,        /* All users may read the file, which may be prose or a translation. */
    TEXT_PRIVATE,       /* Other users may not read the file. */
} TextKind;

static gboolean is_secret_value(const GMatchInfo *match, TextKind kind)
{
    /*
     * Parsers and models have tokens too, and tables have keys, but their values are plain words.
     */
    static PgPattern random = {.text = "^(?=.*\\d)[\\w+/=.:~-]{8,}$|^[\\w+/=.:~-]{20,}$"};
    static PgPattern word = {.text = "^[\\w+/=.:~-]{6,}$"};
    static PgPattern generated = {.text = "^(?=(?:.*?\\d[A-Za-z]){2}.*\\d)[\\w+/=-]{12,}$"};
    g_autofree char *value = g_match_info_fetch_named(match, "value");
    gboolean is_phrase = has_group(match, "more") || strchr(value, ' ');
    if (is_placeholder(value))
        return FALSE;
    if (kind == TEXT_CODE || has_group(match, "argument") ||
        (kind == TEXT_SETTINGS_CODE && !has_group(match, "quote")))
        return !is_phrase && pg_pattern_is_in(&generated, value, -1);
    if (has_group(match, "bare"))
        return !is_phrase;
    if (has_group(match, "token"))
        return !is_phrase && pg_pattern_is_in(kind == TEXT_PRIVATE ? &word : &random, value, -1);
    /* A translation has a phrase for the word "password" too, but begins it with a capital. */
    return !is_phrase || kind == TEXT_PRIVATE ||
           (has_group(match, "equals") && (has_group(match, "quote") || g_ascii_islower(*value)));
}

/*
 * Tells whether the text assigns a secret to a setting. The setting's name must end in the telling
 * word, so password_file and max_tokens do not count.
 */
static gboolean has_assignment(const char *text, TextKind kind)
{
    static PgPattern assignment = {
        .text =
            "(?xmi) ^ \\h* (?: [\\#;] | //\\h ) .* (*SKIP)(*FAIL)"
            "| (?: ^ \\h* (?: password | requirepass | masterauth | rootpw | bindpw ) (?<bare> "
            "\\h+ )"
            "      (?! [:=] )"
            "    | (?: pass(?:word|wd|phrase) | pwd | secret | psk | (?-i: _PASS )"
            "        | (?: \\b | db_ | smtp_ | admin_ ) pass | secret [_-]? (?:access[_-]?)? key"
            "        | (?<token> token | \\b _? auth | credentials? | (?-i: _KEY ) | "
            "key[_-](?:data|base)"
            "            | (?: api | app | access | account | auth | client | private | preshared"
            "                | signing | encryption | master ) [_-]? key ) )"
            "      (?: \"\\ value= | [\"'] \\h* (?<argument> , ) (?= \\h* [\"'] )"
            "        | [\"']? \\h* (?: (?<equals> =>? | := ) | : (?!:) ) (?!=) | > ) \\h* )"
            "  (?<quote> [\"'] )?+"
            "  (?<value> (?(<quote>) (?: (?!\\k<quote>) . ){0,256}+ | [^\\s<,;}\\#] [^\\s\"'<,;]*+ "
            ") )"
            "  (?(<quote>) | (?<more> \\h++ (?! [\\#;,}\\\\-] | \\w+= ) \\S )? )"};
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pg_pattern_regex(&assignment), text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        if (is_secret_value(match, kind))
            return TRUE;
    return FALSE;
}

/* Tells whether a file holds a single word or login that its name or mode shows to be a secret. */
static gboolean is_bare_secret(const char *text, const char *name, TextKind kind)
{
    static PgPattern word = {.text = "\\A\\s*+\\S++\\s*+\\z"};
    static PgPattern login = {.text = "\\A\\s*+[\\w.@-]++:(?!//|\\d{1,5}\\s*\\z)\\V++\\s*+\\z"};
    static PgPattern telling = {
        .text = "(?xi) (?: pass(?:word|wd|phrase) | (?:\\b|_) (?:pass|pw|key|auth)"
                "| secret | token | apikey | cred(?:ential)?s? | clickhouse )"
                "(?: \\.txt )? $"};
    gboolean is_login = pg_pattern_is_in(&login, text, -1);
    if (pg_pattern_is_in(&telling, name, -1))
        return is_login || pg_pattern_is_in(&word, text, -1);
    return is_login && kind == TEXT_PRIVATE && pg_pattern_is_in(&word, text, -1);
}

/* Tells whether the text has a user of a Redis ACL, or of an htpasswd file, with a password. */
static gboolean has_account(const char *text)
{
    static PgPattern account = {
        .text =
            "(?xm) ^ \\h* user \\h+ \\S+ \\h (?:.*\\h)? (?: >\\S | \\#[0-9a-f]{64} )"
            "| ^ [\\w.@-]++ : (?: \\{ (?:PLAIN|S?SHA) \\} | \\$ (?:apr1|[156y]|2[aby]) \\$ ) \\S"};
    return pg_pattern_is_in(&account, text, -1);
}

static gboolean is_secret_text(const char *text, const char *path, uint32_t mode)
{
    static PgPattern code = {
        .text =
            "(?xi) \\. (?: [ch] | [ch]pp | cc | cxx | hh | s | go | rs | java | kt | scala | cs | "
            "swift"
            "| py[ix]? | rb | p[lm] | pod | t | php | [cm]?[jt]sx? | lua | tcl | el | vim | r | "
            "(?:ba|z)?sh"
            "| awk | m4 | mk | cmake | proto | css | html? | md | rst | tex | po | diff | patch ) "
            "$"};
    static PgPattern settings = {.text = "(?i)settings|config|secret|credential"};
    const char *name = strrchr(path, '/') + 1;
    gboolean is_code = pg_pattern_is_in(&code, name, -1) || g_str_has_prefix(text, "#!");
    TextKind kind = mode & S_IROTH ? TEXT_SHARED : TEXT_PRIVATE;
    if (is_code)
        kind = pg_pattern_is_in(&settings, name, -1) ? TEXT_SETTINGS_CODE : TEXT_CODE;
    if (has_token(text))
        return TRUE;
    if (pg_path_is_public(path))
        return FALSE;
    return (kind != TEXT_CODE && has_login(text)) || has_assignment(text, kind) ||
           (!is_code && has_account(text)) ||
           (!is_code && !g_str_has_suffix(path, "/etc/passwd") && is_bare_secret(text, name, kind));
}

/* ---- Files ---- */

/* Tells whether all users may read a file, and it lies where packages install theirs. */
static gboolean is_packaged(const char *path, uint32_t mode)
{
    static PgPattern places = {
        .text =
            "(?x) ^ (?: /usr (?:/local)? )? / (?: s?bin | lib\\w* | share | include ) /"
            "| / (?: (?:site|dist)-packages | node_modules | lib/(?:python[\\d.]+|perl5?|ruby) | "
            "nix/store"
            "      | \\.cargo/registry | pkg/mod | locales? | i18n | translations ) /"
            "| / (?: etc/nsswitch\\.conf | ssl/openssl\\.cnf | package-lock\\.json ) $"};
    return mode & S_IROTH && pg_pattern_is_in(&places, path, -1);
}

static gboolean is_library(const char *path)
{
    static PgPattern ending = {.text = "\\.so(\\.[\\d.]+)?$"};
    return pg_pattern_is_in(&ending, path, -1);
}

/* Returns the bytes as a new string without a byte order mark, or NULL if they are not text. */
static char *as_text(const char *bytes, size_t size_bytes)
{
    if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff"))
        return g_convert(bytes, (gssize)size_bytes, "UTF-8", "UTF-16", NULL, NULL, NULL);
    size_t mark_bytes = g_str_has_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0;
    return strlen(bytes) == size_bytes ? g_strdup(bytes + mark_bytes) : NULL;
}

gboolean pg_content_is_secret(int fd, const char *path, uint32_t mode, uint64_t searched_bytes)
{
    g_autofree char *block = g_malloc(BLOCK_BYTES + 1);
    ssize_t got = pread(fd, block, BLOCK_BYTES, 0);
    size_t size_bytes = MAX(got, 0);
    block[size_bytes] = '\0';
    if (size_bytes > sizeof(Elf32_Ehdr) && g_str_has_prefix(block, ELFMAG)) {
        /*
         * A core dump holds a process's memory, so it is a secret. Libraries and packaged programs
         * are not searched, because some, such as GnuTLS, hold real keys to test themselves with.
         */
        if (((const Elf32_Ehdr *)block)->e_type == ET_CORE)
            return TRUE;
        if (is_packaged(path, mode) || is_library(path))
            return FALSE;
    }
    if (is_key_file(block, size_bytes) || has_key_block(block, size_bytes))
        return TRUE;
    if (size_bytes == BLOCK_BYTES)
        return has_later_key_block(fd, block, searched_bytes);
    g_autofree char *text = is_packaged(path, mode) ? NULL : as_text(block, size_bytes);
    return text && (has_key_block(text, strlen(text)) || is_secret_text(text, path, mode));
}

gboolean pg_text_has_secret(const char *text)
{
    return has_key_block(text, strlen(text)) || has_token(text) || has_login(text) ||
           has_assignment(text, TEXT_PRIVATE);
}

gboolean pg_command_has_secret(char *const *words)
{
    /* The value follows its option as a word of its own, or is joined to MySQL's -p. */
    static PgPattern options = {
        .text = "(?x) (?:^|\\s) (?: --?[\\w-]*? (?: pass(?:word|wd|phrase)? | secret | token | "
                "api-?key"
                "| masterauth )"
                "                   \\s+ [^\\s$-]"
                "| (?:-u|--user) [\\s=]* [^\\s:]++ : (?!\\d+\\b) [^\\s$] | \\S*sshpass \\s+ -p"
                "| \\S* (?:mysql|mariadb) \\S* \\s (?:.*\\s)? -p [^\\s$] )"};
    g_autofree char *line = g_strjoinv(" ", (char **)words);
    for (; *words; words++)
        if (pg_text_has_secret(*words))
            return TRUE;
    return pg_pattern_is_in(&options, line, -1);
}
