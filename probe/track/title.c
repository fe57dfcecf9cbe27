#include "probe/track/title.h"

#include <string.h>

#define KERNEL_NAME_BYTES 15

/* Returns whether the kernel's name is the first `size_bytes` of `text`, as far as it has room. */
static gboolean stands_for(const char *kernel_name, const char *text, size_t size_bytes)
{
    return strlen(kernel_name) == MIN(size_bytes, KERNEL_NAME_BYTES) &&
           g_str_has_prefix(text, kernel_name);
}

static gboolean is_blank(const char *word)
{
    return !word[strspn(word, " ")];
}

static gboolean is_title(GStrv command, const char *kernel_name)
{
    const char *slash = strrchr(command[0], '/');
    const char *last_part = slash ? slash + 1 : command[0];
    /* Perl and setproctitle() give the kernel the start of the title as a name. */
    gboolean is_named_so = stands_for(kernel_name, command[0], strlen(command[0]));
    if (g_file_test(command[0], G_FILE_TEST_IS_REGULAR))
        return FALSE;
    if (!is_named_so && stands_for(kernel_name, last_part, strlen(last_part)))
        return FALSE;
    gboolean is_padded = command[1] && command[2];
    for (GStrv word = command + 1; *word; word++)
        is_padded &= is_blank(*word);
    return is_padded || strchr(command[0], ' ') || (is_named_so && slash);
}

char *probe_title_tidy(GStrv command, const char *kernel_name)
{
    if (!command || !command[0] || !kernel_name || !is_title(command, kernel_name))
        return NULL;
    guint count = g_strv_length(command);
    while (count > 1 && is_blank(command[count - 1]))
        g_clear_pointer(&command[--count], g_free);
    g_strchomp(command[count - 1]);

    /*
     * The kernel's name may be cut short, or may run on into the title. The title's first word then
     * has the program's whole name.
     */
    g_autofree char *first = g_strndup(command[0], strcspn(command[0], " :"));
    const char *name = *first == '/' ? strrchr(first, '/') + 1 : first;
    gboolean is_that = stands_for(kernel_name, name, strlen(name)) ||
                       stands_for(kernel_name, command[0], strlen(command[0]));
    return g_strdup(is_that && *name ? name : kernel_name);
}

char *probe_title_digest(GStrv command)
{
    GString *digest = g_string_new(NULL);
    size_t left_bytes = PROBE_TITLE_BYTES;
    for (; command && *command && left_bytes; command++) {
        size_t length = strnlen(*command, left_bytes);
        if (length)
            g_string_append_c(g_string_append_len(digest, *command, (gssize)length), ' ');
        left_bytes -= MIN(length + 1, left_bytes);
    }
    return g_strchomp(g_string_free(digest, FALSE));
}
