#include "lib/producer/file_uses/facts.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path_walk.h"

#define LIFE_NS UINT64_C(1000000000)
#define MAX_ANSWERS 16384
#define SCRIPT_HEAD_BYTES 256 /* the kernel's BINPRM_BUF_SIZE */

struct PgFileFacts {
    GHashTable *answers;    /* PgFileFact, by path */
    GHashTable *made_links; /* PgFileFact of each link that the run made, by path */
    uint64_t expiry_ns;
};

static void free_fact(void *fact)
{
    g_free(((PgFileFact *)fact)->target);
    g_free(fact);
}

PgFileFacts *pg_file_facts_new(void)
{
    PgFileFacts *facts = g_new0(PgFileFacts, 1);
    facts->answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_fact);
    facts->made_links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_fact);
    return facts;
}

void pg_file_facts_free(PgFileFacts *facts)
{
    g_hash_table_unref(facts->answers);
    g_hash_table_unref(facts->made_links);
    g_free(facts);
}

const PgFileFact *pg_file_facts_get(PgFileFacts *facts, const char *path)
{
    PgFileFact *fact = g_hash_table_lookup(facts->made_links, path);
    if (fact || (fact = g_hash_table_lookup(facts->answers, path)))
        return fact;
    if (g_hash_table_size(facts->answers) >= MAX_ANSWERS)
        pg_file_facts_forget(facts);
    fact = g_new0(PgFileFact, 1);
    struct stat status;
    if (!pg_path_is_kernels(path) && lstat(path, &status) == 0)
        *fact = (PgFileFact){status.st_mode, status.st_size,
                             status.st_mtim.tv_sec * UINT64_C(1000000000) + status.st_mtim.tv_nsec,
                             S_ISLNK(status.st_mode) ? g_file_read_link(path, NULL) : NULL};
    g_hash_table_insert(facts->answers, g_strdup(path), fact);
    return fact;
}

void pg_file_facts_change(PgFileFacts *facts, const char *path, const char *target)
{
    g_hash_table_remove(facts->answers, path);
    if (!target) {
        g_hash_table_remove(facts->made_links, path);
        return;
    }
    PgFileFact link = {S_IFLNK | 0777, strlen(target), 0, g_strdup(target)};
    g_hash_table_insert(facts->made_links, g_strdup(path), g_memdup2(&link, sizeof link));
}

void pg_file_facts_forget(PgFileFacts *facts)
{
    g_hash_table_remove_all(facts->answers);
}

void pg_file_facts_expire(PgFileFacts *facts, uint64_t time_ns)
{
    if (time_ns < facts->expiry_ns)
        return;
    pg_file_facts_forget(facts);
    facts->expiry_ns = time_ns + LIFE_NS;
}

typedef union {
    char text[SCRIPT_HEAD_BYTES + 1];
    Elf32_Ehdr narrow;
    Elf64_Ehdr wide;
} Head;

static char *elf_interpreter(int fd, const Head *head)
{
    gboolean is_wide = head->wide.e_ident[EI_CLASS] == ELFCLASS64;
    uint64_t offset = is_wide ? head->wide.e_phoff : head->narrow.e_phoff;
    union {
        Elf32_Phdr narrow;
        Elf64_Phdr wide;
    } entry;
    ssize_t entry_bytes = is_wide ? sizeof entry.wide : sizeof entry.narrow;
    for (guint left = is_wide ? head->wide.e_phnum : head->narrow.e_phnum;
         left > 0 && pread(fd, &entry, entry_bytes, (off_t)offset) == entry_bytes;
         left--, offset += entry_bytes) {
        if (entry.wide.p_type != PT_INTERP)
            continue;
        char path[PATH_MAX];
        ssize_t size_bytes =
            pread(fd, path, MIN(sizeof path, is_wide ? entry.wide.p_filesz : entry.narrow.p_filesz),
                  (off_t)(is_wide ? entry.wide.p_offset : entry.narrow.p_offset));
        return size_bytes > 1 ? g_strndup(path, size_bytes) : NULL;
    }
    return NULL;
}

char *pg_file_interpreter(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0)
        return NULL;
    /* The kernel has just read these same bytes, so this leaves the page cache as it is. */
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    Head head = {{0}};
    ssize_t size_bytes = pread(fd, head.text, SCRIPT_HEAD_BYTES, 0);
    char *interpreter = NULL;
    if (size_bytes > 2 && g_str_has_prefix(head.text, "#!")) {
        const char *name = head.text + 2 + strspn(head.text + 2, " \t");
        size_t length = strcspn(name, " \t\n");
        interpreter = length ? g_strndup(name, length) : NULL;
    } else if (size_bytes > 0 && g_str_has_prefix(head.text, ELFMAG)) {
        interpreter = elf_interpreter(fd, &head);
    }
    close(fd);
    return interpreter;
}
