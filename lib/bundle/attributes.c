#include "lib/bundle/attributes.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "lib/bundle/libarchive.h"
#include "lib/bundle/secret_content.h"

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"

static void free_attribute(void *data)
{
    PgAttribute *attribute = data;
    g_free(attribute->name);
    g_bytes_unref(attribute->value);
    g_free(attribute);
}

void pg_list_append(GString *list, const char *item)
{
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

/* The attributes of overlayfs count too, since in an image's layer it would take them as orders. */
static gboolean belongs_to_host(const char *name)
{
    static const char *const starts[] = {"security.selinux", "security.SMACK64", "security.evm",
                                         "trusted.overlay.", "user.overlay."};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(name, starts[i]))
            return TRUE;
    return FALSE;
}

/* Browsers and curl save the address that a file came from, with whatever token was in it. */
static gboolean is_private(const char *name, GBytes *value)
{
    size_t size_bytes;
    const char *bytes = g_bytes_get_data(value, &size_bytes);
    g_autofree char *text = g_strdup_printf("%s=%.*s", name, (int)size_bytes, bytes ?: "");
    return g_str_has_prefix(name, "user.xdg.origin.") ||
           g_str_has_prefix(name, "user.xdg.referrer.") || pg_text_has_secret(text);
}

/* Returns the value of an attribute as new bytes, or NULL if it cannot be read. */
static GBytes *read_value(const char *path, const char *name)
{
    ssize_t size_bytes = lgetxattr(path, name, NULL, 0);
    g_autofree char *value = g_malloc(MAX(size_bytes, 1));
    if (size_bytes < 0 || lgetxattr(path, name, value, size_bytes) != size_bytes)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&value), size_bytes);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp((*(PgAttribute *const *)one)->name, (*(PgAttribute *const *)other)->name);
}

GPtrArray *pg_attributes_read(const char *path, GString *left_out)
{
    ssize_t size_bytes = llistxattr(path, NULL, 0);
    if (size_bytes == 0 || (size_bytes < 0 && errno == ENOTSUP))
        return NULL;
    g_autofree char *names = g_malloc(MAX(size_bytes, 1));
    /* An overlay counts its own attributes in the size, but leaves them out of the list. */
    if (size_bytes < 0 || (size_bytes = llistxattr(path, names, size_bytes)) < 0) {
        pg_list_append(left_out, "any extended attributes, which cannot be listed");
        return NULL;
    }
    g_autoptr(GPtrArray) attributes = g_ptr_array_new_with_free_func(free_attribute);
    for (const char *name = names; name < names + size_bytes; name += strlen(name) + 1) {
        if (belongs_to_host(name))
            continue;
        g_autoptr(GBytes) value = read_value(path, name);
        if (value && !is_private(name, value)) {
            PgAttribute attribute = {g_strdup(name), g_steal_pointer(&value)};
            g_ptr_array_add(attributes, g_memdup2(&attribute, sizeof attribute));
        } else {
            g_autofree char *item = g_strdup_printf("the extended attribute %s, which %s", name,
                                                    value ? "may be private" : "cannot be read");
            pg_list_append(left_out, item);
        }
    }
    g_ptr_array_sort(attributes, compare_names);
    return attributes->len ? g_steal_pointer(&attributes) : NULL;
}

gboolean pg_attributes_equal(const GPtrArray *one, const GPtrArray *other)
{
    if (!one || !other || one->len != other->len)
        return one == other;
    for (guint i = 0; i < one->len; i++) {
        const PgAttribute *a = one->pdata[i], *b = other->pdata[i];
        if (!g_str_equal(a->name, b->name) || !g_bytes_equal(a->value, b->value))
            return FALSE;
    }
    return TRUE;
}

void pg_attributes_find_lost(const GPtrArray *attributes, const char *path, GString *lost)
{
    for (guint i = 0; attributes && i < attributes->len; i++) {
        const PgAttribute *attribute = attributes->pdata[i];
        if (lgetxattr(path, attribute->name, NULL, 0) >= 0)
            continue;
        g_autofree char *item = g_str_equal(attribute->name, "security.capability")
                                    ? g_strdup("its capabilities")
                                    : g_strconcat("the extended attribute ", attribute->name, NULL);
        pg_list_append(lost, item);
    }
}

static int tag_of(uint16_t kernels_tag)
{
    return kernels_tag == ACL_USER_OBJ    ? ARCHIVE_ENTRY_ACL_USER_OBJ
           : kernels_tag == ACL_USER      ? ARCHIVE_ENTRY_ACL_USER
           : kernels_tag == ACL_GROUP_OBJ ? ARCHIVE_ENTRY_ACL_GROUP_OBJ
           : kernels_tag == ACL_GROUP     ? ARCHIVE_ENTRY_ACL_GROUP
           : kernels_tag == ACL_MASK      ? ARCHIVE_ENTRY_ACL_MASK
                                          : ARCHIVE_ENTRY_ACL_OTHER;
}

static void add_acl(struct archive_entry *header, int type, const char *bytes, size_t size_bytes)
{
    struct posix_acl_xattr_entry rule;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof rule <= size_bytes;
         at += sizeof rule) {
        memcpy(&rule, bytes + at, sizeof rule);
        pg_libarchive.entry_acl_add_entry(header, type, GUINT16_FROM_LE(rule.e_perm),
                                          tag_of(GUINT16_FROM_LE(rule.e_tag)),
                                          (int)GUINT32_FROM_LE(rule.e_id), NULL);
    }
}

/* An ACL goes in twice: tar and libarchive restore its text, and container engines its bytes. */
void pg_attributes_add_to_header(const GPtrArray *attributes, struct archive_entry *header)
{
    for (guint i = 0; attributes && i < attributes->len; i++) {
        const PgAttribute *attribute = attributes->pdata[i];
        size_t size_bytes;
        const char *bytes = g_bytes_get_data(attribute->value, &size_bytes);
        pg_libarchive.entry_xattr_add_entry(header, attribute->name, bytes ?: "", size_bytes);
        if (g_str_equal(attribute->name, ACCESS_ACL))
            add_acl(header, ARCHIVE_ENTRY_ACL_TYPE_ACCESS, bytes, size_bytes);
        else if (g_str_equal(attribute->name, DEFAULT_ACL))
            add_acl(header, ARCHIVE_ENTRY_ACL_TYPE_DEFAULT, bytes, size_bytes);
    }
}
