/* A bundle as an image of one layer, after the OCI Image Format Specification 1.0. */
#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/bundle/libarchive.h"
#include "lib/bundle/write.h"

#define MEDIA "application/vnd.oci.image."
#define BLOBS "blobs/sha256/"
#define DOCKER_NAME "localhost/pagein-bundle:latest"
#define NOT_UTF8 "an image's command and directory must be UTF-8, and %s is not; use --tar"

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

/*
 * Sets `key` to a list of the words, or with `is_set` to an object that has them as its keys. It
 * fails if a word is not UTF-8, which JSON requires.
 */
static gboolean set_words(json_t *config, const char *key, char *const *words, gboolean is_set,
                          GError **error)
{
    json_t *all = is_set ? json_object() : json_array();
    json_object_set_new(config, key, all);
    for (; *words; words++)
        if (is_set ? json_object_set_new(all, *words, json_object())
                   : json_array_append_new(all, json_string(*words)))
            return pg_fail(error, PG_ERROR_FAILED, NOT_UTF8, *words);
    return TRUE;
}

/* Fills in what tells an engine how to run the image. */
static gboolean describe_settings(json_t *config, const PgImageSettings *settings, GError **error)
{
    if (!set_words(config, "Cmd", settings->command, FALSE, error))
        return FALSE;
    if (json_object_set_new(config, "WorkingDir", json_string(settings->directory)) != 0)
        return pg_fail(error, PG_ERROR_FAILED, NOT_UTF8, settings->directory);
    const PgAccount *user = &settings->user;
    if (user->uid || user->gid) {
        /* An engine gives a user its other groups only if the image names no group. */
        json_object_set_new(config, "User",
                            user->has_usual_group ? json_sprintf("%u", user->uid)
                                                  : json_sprintf("%u:%u", user->uid, user->gid));
    }
    if (settings->stop_signal != SIGTERM)
        json_object_set_new(config, "StopSignal",
                            json_sprintf("SIG%s", sigabbrev_np(settings->stop_signal)));
    g_auto(GStrv) entry_point = pg_image_settings_words(settings, (char *[]){NULL});
    return set_words(config, "Env", settings->variables, FALSE, error) &&
           (!*entry_point || set_words(config, "Entrypoint", entry_point, FALSE, error)) &&
           (!*settings->ports || set_words(config, "ExposedPorts", settings->ports, TRUE, error)) &&
           (!*settings->volumes || set_words(config, "Volumes", settings->volumes, TRUE, error));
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

gboolean pg_bundle_write_image(const PgBundle *bundle, const PgImageSettings *settings,
                               FILE *stream, const char *name, PgBundleProgress progress,
                               GError **error)
{
    if (!pg_libarchive_load(error))
        return FALSE;
    g_autoptr(json_t) config = json_object();
    g_auto(Layer) layer = {.compressor = pg_libarchive.write_new(),
                           .plain_sum = g_checksum_new(G_CHECKSUM_SHA256),
                           .sum = g_checksum_new(G_CHECKSUM_SHA256)};
    return check_names(bundle, error) && describe_settings(config, settings, error) &&
           write_layer(&layer, bundle, name, progress, error) &&
           write_layout(&layer, config, stream, name, error);
}
