#include "lib/bundle/twins.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/bundle/attributes.h"

#define BLOCK_BYTES 32768

static guint hash_facts(const void *entry)
{
    const PgBundleEntry *file = entry;
    return g_int64_hash(&file->size_bytes) ^ g_int64_hash(&file->modified_ns);
}

static gboolean has_same_facts(const void *one, const void *other)
{
    const PgBundleEntry *a = one, *b = other;
    return a->size_bytes == b->size_bytes && a->modified_ns == b->modified_ns &&
           a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
           pg_attributes_equal(a->attributes, b->attributes);
}

static gboolean has_same_bytes(int one, int other)
{
    char a[BLOCK_BYTES], b[BLOCK_BYTES];
    for (;;) {
        ssize_t got = read(one, a, sizeof a);
        if (got < 0 || read(other, b, sizeof b) != got || memcmp(a, b, got) != 0)
            return FALSE;
        if (got == 0)
            return TRUE;
    }
}

/*
 * Tells whether `entry` has the bytes of `first`. A file with hard links of its own is never taken
 * for a copy, so that it keeps them.
 */
static gboolean is_copy(const PgBundle *bundle, const PgBundleEntry *entry,
                        const PgBundleEntry *first)
{
    int fd = pg_bundle_open(bundle, entry), first_fd = pg_bundle_open(bundle, first);
    struct stat status;
    gboolean is_same = fd >= 0 && first_fd >= 0 && fstat(fd, &status) == 0 &&
                       status.st_nlink == 1 && has_same_bytes(fd, first_fd);
    if (fd >= 0)
        close(fd);
    if (first_fd >= 0)
        close(first_fd);
    return is_same;
}

void pg_bundle_join_twins(PgBundle *bundle)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(hash_facts, has_same_facts);
    for (guint i = 0; bundle->root_fd >= 0 && i < bundle->entries->len; i++) {
        PgBundleEntry *entry = bundle->entries->pdata[i];
        if (entry->fate != PG_FATE_PACKED || !S_ISREG(entry->mode) || !entry->used ||
            !(entry->used->uses & PG_USE_BIT(EXECUTE)) || entry->used->altered || entry->is_data)
            continue;
        const PgBundleEntry *first = g_hash_table_lookup(firsts, entry);
        if (!first) {
            g_hash_table_add(firsts, entry);
        } else if (is_copy(bundle, entry, first)) {
            entry->device = first->device;
            entry->inode = first->inode;
        }
    }
}
