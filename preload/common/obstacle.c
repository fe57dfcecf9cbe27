#include "preload/common/obstacle.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_SCRIPT_DEPTH 4

typedef union {
    char text[256];
    Elf32_Ehdr narrow;
    Elf64_Ehdr wide;
} Head;

/* Whether the kernel takes an exec of the file by a user to have gained capabilities. */
static bool gains_capabilities(const char *path, bool may_gain)
{
    /*
     * Capabilities that are meant for another user namespace do not fit in this struct, so
     * getxattr() fails for them.
     */
    struct vfs_cap_data granted = {0};
    if (getuid() == 0 || getxattr(path, "security.capability", &granted, sizeof granted) <= 0)
        return false;
    /* This flag counts even where no capability can be gained. */
    if (granted.magic_etc & VFS_CAP_FLAGS_EFFECTIVE)
        return true;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, own);
    for (int i = 0; i < VFS_CAP_U32_2; i++) {
        uint32_t offered =
            granted.data[i].permitted | (granted.data[i].inheritable & own[i].inheritable);
        if (offered & (may_gain ? UINT32_MAX : own[i].permitted))
            return true;
    }
    return false;
}

/* In each of these cases the loader runs in its secure mode, and drops LD_PRELOAD. */
static Obstacle obstacle_of_rights(const char *path, const struct stat64 *file)
{
    struct statvfs64 mount;
    bool is_honoured = statvfs64(path, &mount) != 0 || !(mount.f_flag & ST_NOSUID);
    bool may_gain = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
    bool sets_user = is_honoured && may_gain && file->st_mode & S_ISUID;
    bool sets_group = is_honoured && may_gain && file->st_mode & S_ISGID && file->st_mode & S_IXGRP;
    if (sets_user && file->st_uid != getuid())
        return OBSTACLE_SETUID;
    if (sets_group && file->st_gid != getgid())
        return OBSTACLE_SETGID;
    if ((!sets_user && geteuid() != getuid()) || (!sets_group && getegid() != getgid()))
        return OBSTACLE_EFFECTIVE_ID;
    return is_honoured && gains_capabilities(path, may_gain) ? OBSTACLE_CAPABILITIES
                                                             : OBSTACLE_NONE;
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

static Obstacle obstacle_of_elf(const char *path, int fd, const Head *head)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; read_segment(fd, head, i, &segment); i++) {
        char loader[256] = "";
        if (segment.p_type == PT_INTERP &&
            pread64(fd, loader, sizeof loader - 1, segment.p_offset) > 0)
            return strstr(loader, "ld-musl") ? OBSTACLE_MUSL : OBSTACLE_NONE;
    }
    /* A file that names no loader is statically linked, unless it is the loader itself. */
    return strstr(path, "/ld-linux") ? OBSTACLE_NONE : OBSTACLE_STATIC;
}

static Obstacle obstacle_at(const char *path, int depth)
{
    struct stat64 file;
    if (depth > MAX_SCRIPT_DEPTH || stat64(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        access(path, X_OK) != 0)
        return OBSTACLE_NONE;
    Head head = {0};
    int fd = open64(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, head.text, sizeof head.text - 1) > 0;
    bool is_script = is_read && memcmp(head.text, "#!", 2) == 0;
    Obstacle obstacle = is_script ? OBSTACLE_NONE : obstacle_of_rights(path, &file);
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

Obstacle obstacle_of(const char *program, bool searches)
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
            return OBSTACLE_NONE;
    }
}
