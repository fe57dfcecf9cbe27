#include "obstacle.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_SCRIPT_DEPTH 4
#define SO_SMALL ", so no library can be preloaded and its heap stays in small pages; "

typedef union {
    char text[256];
    Elf32_Ehdr narrow;
    Elf64_Ehdr wide;
} Head;

static const char *obstacle_of_rights(const char *path, const struct stat64 *file)
{
    bool changes_user = file->st_mode & S_ISUID && file->st_uid != getuid();
    bool changes_group = file->st_mode & S_ISGID && file->st_gid != getgid();
    bool gains = getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0;
    struct statvfs64 mount;
    if (!(changes_user || changes_group || gains) || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
        (statvfs64(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return NULL;
    return changes_user    ? "is setuid" SO_SMALL "run it as its owner"
           : changes_group ? "is setgid" SO_SMALL "run it in its group"
                           : "has file capabilities" SO_SMALL "run it as root";
}

static bool read_segment(int fd, const Head *head, unsigned index, Elf64_Phdr *segment)
{
    if (head->text[EI_CLASS] == ELFCLASS64)
        return index < head->wide.e_phnum &&
               pread64(fd, segment, sizeof *segment,
                       head->wide.e_phoff + index * sizeof *segment) == sizeof *segment;
    Elf32_Phdr narrow;
    if (index >= head->narrow.e_phnum ||
        pread64(fd, &narrow, sizeof narrow, head->narrow.e_phoff + index * sizeof narrow) !=
            sizeof narrow)
        return false;
    *segment = (Elf64_Phdr){.p_type = narrow.p_type, .p_offset = narrow.p_offset};
    return true;
}

static const char *obstacle_of_elf(const char *path, int fd, const Head *head)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; read_segment(fd, head, i, &segment); i++) {
        char loader[256] = "";
        if (segment.p_type == PT_INTERP &&
            pread64(fd, loader, sizeof loader - 1, segment.p_offset) > 0)
            return strstr(loader, "ld-musl")
                       ? "uses musl, so its heap stays in small pages; link it with glibc"
                       : NULL;
    }
    /* The loader has no loader either. */
    return strstr(path, "/ld-linux") ? NULL : "is statically linked" SO_SMALL "link it dynamically";
}

static const char *obstacle_at(const char *path, int depth)
{
    struct stat64 file;
    if (depth > MAX_SCRIPT_DEPTH || stat64(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        access(path, X_OK) != 0)
        return NULL;
    Head head = {0};
    int fd = open64(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, head.text, sizeof head.text - 1) > 0;
    bool is_script = is_read && memcmp(head.text, "#!", 2) == 0;
    const char *obstacle = is_script ? NULL : obstacle_of_rights(path, &file);
    if (!obstacle && is_read && memcmp(head.text, ELFMAG, SELFMAG) == 0)
        obstacle = obstacle_of_elf(path, fd, &head);
    if (fd >= 0)
        close(fd);
    if (!is_script)
        return obstacle;
    char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return obstacle_at(interpreter, depth + 1);
}

const char *obstacle_of(const char *program, bool searches)
{
    if (!searches || strchr(program, '/'))
        return obstacle_at(program, 0);
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", program) <
                PATH_MAX &&
            access(path, X_OK) == 0)
            return obstacle_at(path, 0);
        folder += length;
        if (!*folder)
            return NULL;
    }
}
