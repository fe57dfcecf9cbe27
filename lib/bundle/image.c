/* A bundle as an image of one layer, after the OCI Image Format Specification 1.0. */
#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/bundle/libarchive.h"
#include "lib/bundle/secret_content.h"
#include "lib/bundle/write.h"
#include "lib/recording/bytes.h"

#define MEDIA "application/vnd.oci.image."
#define BLOBS "blobs/sha256/"
#define DOCKER_NAME "localhost/pagein-bundle:latest"
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* An image names its layer by two checksums, one before compression and one after it. */
typedef struct {
    FILE *file; /* It holds the compressed layer until its checksum and size are known. */
    PgArchive *compressor;
    GChecksum *plain_sum;
    GChecksum *sum;
    uint64_t size_bytes;
} Layer;

static void clear_layer(Layer *layer)
{
    pg_archive_free(layer->compressor);
    g_clear_pointer(&layer->file, fclose);
    g_checksum_free(layer->plain_sum);
    g_checksum_free(layer->sum);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layer, clear_layer)

static la_ssize_t take_compressed(PgArchive *archive, void *data, const void *bytes, size_t size)
{
    Layer *layer = data;
    g_checksum_update(layer->sum, bytes, (gssize)size);
    layer->size_bytes += size;
    if (fwrite(bytes, 1, size, layer->file) == size)
        return (la_ssize_t)size;
    pg_libarchive.set_error(archive, errno, "its layer does not fit in %s", g_get_tmp_dir());
    return -1;
}

static la_ssize_t take_plain(PgArchive *archive, void *data, const void *bytes, size_t size)
{
    Layer *layer = data;
    g_checksum_update(layer->plain_sum, bytes, (gssize)size);
    la_ssize_t written = pg_libarchive.write_data(layer->compressor, bytes, size);
    if (written < 0)
        pg_libarchive.copy_error(archive, layer->compressor);
    return written;
}

static int begin_entry(PgArchive *archive, const char *path, mode_t mode, uint64_t size_bytes)
{
    struct archive_entry *entry = pg_libarchive.entry_new();
    pg_libarchive.entry_copy_pathname(entry, path);
    pg_libarchive.entry_set_mode(entry, mode);
    pg_libarchive.entry_set_size(entry, (la_int64_t)size_bytes);
    int result = pg_libarchive.write_header(archive, entry);
    pg_libarchive.entry_free(entry);
    return result;
}

static gboolean write_layer(Layer *layer, const PgBundle *bundle, const char *name,
                            PgBundleProgress progress, GError **error)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("pagein-layer-XXXXXX", &path, error);
    if (fd < 0)
        return FALSE;
    unlink(path);
    layer->file = fdopen(fd, "w+");
    PgArchive *compressor = layer->compressor;
    pg_libarchive.write_set_format_raw(compressor);
    pg_libarchive.write_add_filter_gzip(compressor);
    pg_libarchive.write_set_filter_option(compressor, "gzip", "timestamp", NULL);
    pg_libarchive.write_set_bytes_in_last_block(compressor, 1);
    pg_libarchive.write_open(compressor, layer, NULL, take_compressed, NULL);

    /* The specification advises against sparse entries, which not all engines read. */
    g_autoptr(PgArchive) tar = pg_archive_new_pax();
    pg_libarchive.write_open(tar, layer, NULL, take_plain, NULL);
    return pg_archive_check(compressor, begin_entry(compressor, "layer", S_IFREG, 0), name,
                            error) &&
           pg_bundle_write_entries(bundle, (PgBundleSink){tar, name, PG_HOLES_FILLED, NULL},
                                   progress, error) &&
           pg_archive_check(compressor, pg_libarchive.write_close(compressor), name, error);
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
    return g_string_free(g_string_prepend(g_string_erase(search, 0, 1), "PATH="), FALSE);
}

/*
 * Returns new settings that tell an engine how to run the image. It fails and returns NULL if the
 * command or the directory is not UTF-8, which JSON requires.
 */
static json_t *make_settings(const PgBundle *bundle, const Pagein__RunHeader *header,
                             GError **error)
{
    g_auto(GStrv) command = pg_bytes_dup_all(header->command, header->n_command);
    g_autofree char *directory = pg_bytes_dup(header->directory);
    g_autofree char *search = make_search_path(bundle, command[0] ? command[0] : "");
    gboolean has_secret = pg_command_has_secret(command);
    if (has_secret)
        pg_say("the recorded command may hold a secret, so the image has no command; give one "
               "when you run it");
    g_autoptr(json_t) words = json_array();
    const char *refused = NULL;
    for (size_t i = 0; !has_secret && !refused && command[i]; i++)
        if (json_array_append_new(words, json_string(command[i])) != 0)
            refused = command[i];
    json_t *settings = refused ? NULL
                               : json_pack("{sO ss s[s]}", "Cmd", words, "WorkingDir",
                                           *directory ? directory : "/", "Env", search);
    if (!settings)
        pg_fail(error, PG_ERROR_FAILED,
                "an image's command and directory must be UTF-8, and %s is not; use --tar",
                refused ?: directory);
    return settings;
}

static json_t *describe_blob(const char *kind, const char *sum, uint64_t size_bytes)
{
    return json_pack("{ss+ ss+ sI}", "mediaType", MEDIA, kind, "digest", "sha256:", sum, "size",
                     (json_int_t)size_bytes);
}

static const char *sum_of_blob(const json_t *descriptor)
{
    return strchr(json_string_value(json_object_get(descriptor, "digest")), ':') + 1;
}

/*
 * Adds a JSON document to the image, and takes over its reference. If `path` is NULL, the document
 * becomes a blob of that `kind`, and the blob's new descriptor is returned. Otherwise the result is
 * NULL. A failure shows in all later calls on the archive.
 */
static json_t *add_document(PgArchive *image, const char *path, const char *kind, json_t *document)
{
    g_autofree char *text = json_dumps(document, JSON_COMPACT);
    json_decref(document);
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    g_autofree char *blob_path = g_strconcat(BLOBS, sum, NULL);
    begin_entry(image, path ?: blob_path, S_IFREG | 0644, strlen(text));
    pg_libarchive.write_data(image, text, strlen(text));
    return path ? NULL : describe_blob(kind, sum, strlen(text));
}

static json_t *add_layer(PgArchive *image, const Layer *layer)
{
    g_autofree char *path = g_strconcat(BLOBS, g_checksum_get_string(layer->sum), NULL);
    begin_entry(image, path, S_IFREG | 0644, layer->size_bytes);
    char block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, layer->file)) > 0;)
        pg_libarchive.write_data(image, block, size);
    return describe_blob("layer.v1.tar+gzip", g_checksum_get_string(layer->sum), layer->size_bytes);
}

static gboolean write_layout(const Layer *layer, json_t *settings, FILE *stream, const char *name,
                             GError **error)
{
    g_autoptr(PgArchive) image = pg_libarchive.write_new();
    pg_libarchive.write_set_format_pax_restricted(image);
    pg_libarchive.write_open_FILE(image, stream);
    add_document(image, "oci-layout", NULL, json_pack("{ss}", "imageLayoutVersion", "1.0.0"));
    begin_entry(image, "blobs", S_IFDIR | 0755, 0);
    begin_entry(image, "blobs/sha256", S_IFDIR | 0755, 0);
    gboolean is_whole = fseek(layer->file, 0, SEEK_SET) == 0;
    g_autoptr(json_t) files = add_layer(image, layer);
    if (!is_whole || ferror(layer->file))
        return pg_fail(error, PG_ERROR_IO, "cannot write %s: its layer could not be kept in %s",
                       name, g_get_tmp_dir());
    g_autoptr(json_t) config = add_document(
        image, NULL, "config.v1+json",
        json_pack("{ss ss sO s[{ss}] s{ss s[s+]}}", "architecture", "amd64", "os", "linux",
                  "config", settings, "history", "created_by", "pagein footprint", "rootfs", "type",
                  "layers", "diff_ids", "sha256:", g_checksum_get_string(layer->plain_sum)));
    json_t *manifest =
        add_document(image, NULL, "manifest.v1+json",
                     json_pack("{si ss sO s[O]}", "schemaVersion", 2, "mediaType",
                               MEDIA "manifest.v1+json", "config", config, "layers", files));
    json_object_set_new(manifest, "annotations",
                        json_pack("{ss ss}", "io.containerd.image.name", DOCKER_NAME,
                                  "org.opencontainers.image.ref.name", "latest"));

    /* Readers of Docker's archives start at manifest.json, and those of OCI's at index.json. */
    add_document(image, "manifest.json", NULL,
                 json_pack("[{ss+ s[s] s[s+]}]", "Config", BLOBS, sum_of_blob(config), "RepoTags",
                           DOCKER_NAME, "Layers", BLOBS, sum_of_blob(files)));
    add_document(image, "index.json", NULL,
                 json_pack("{si s[o]}", "schemaVersion", 2, "manifests", manifest));
    return pg_archive_check(image, pg_libarchive.write_finish_entry(image), name, error) &&
           pg_archive_check(image, pg_libarchive.write_close(image), name, error);
}

/*
 * To a program that unpacks a layer, a name that begins with ".wh." means that a file is to be
 * removed.
 */
static gboolean check_names(const PgBundle *bundle, GError **error)
{
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        if (pg_fate_is_held(entry->fate) && strstr(entry->path, "/.wh."))
            return pg_fail(error, PG_ERROR_FAILED,
                           "an image cannot hold %s, since its name begins with .wh.; --exclude "
                           "it, or use --tar",
                           entry->path);
    }
    return TRUE;
}

gboolean pg_bundle_write_image(const PgBundle *bundle, const Pagein__RunHeader *header,
                               FILE *stream, const char *name, PgBundleProgress progress,
                               GError **error)
{
    if (!pg_libarchive_load(error))
        return FALSE;
    g_autoptr(json_t) settings = NULL;
    g_auto(Layer) layer = {.compressor = pg_libarchive.write_new(),
                           .plain_sum = g_checksum_new(G_CHECKSUM_SHA256),
                           .sum = g_checksum_new(G_CHECKSUM_SHA256)};
    return check_names(bundle, error) && (settings = make_settings(bundle, header, error)) &&
           write_layer(&layer, bundle, name, progress, error) &&
           write_layout(&layer, settings, stream, name, error);
}
