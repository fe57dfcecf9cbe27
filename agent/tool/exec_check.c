#include "agent/tool/exec_check.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>

#include <elf.h>

#include "agent/tool/image.h"

/* These limits and error numbers are the kernel's. */
#define LONGEST_WORD_BYTES (128 << 10)
#define LARGEST_COMMAND_BYTES (6 << 20)
#define ELOOP 40
#define E2BIG 7

static Bool is_readable(Addr address, SizeT size_bytes)
{
    return VG_(am_is_valid_for_client)(address, size_bytes, VKI_PROT_READ);
}

/*
 * Returns the bytes that a list of words takes on the new stack. If a word is too long, the result
 * is more than any stack has room for.
 */
static ULong measure(Addr list)
{
    ULong total_bytes = 0;
    for (; is_readable(list, sizeof(Addr)) && is_readable(*(Addr *)list, 1); list += sizeof(Addr)) {
        SizeT size_bytes = VG_(strlen)(*(const HChar **)list) + 1;
        total_bytes += size_bytes > LONGEST_WORD_BYTES ? LARGEST_COMMAND_BYTES + 1
                                                       : size_bytes + sizeof(ULong);
    }
    return total_bytes;
}

static Bool is_too_long(Addr arguments, Addr environment)
{
    struct vki_rlimit stack = {0};
    VG_(getrlimit)(VKI_RLIMIT_STACK, &stack);
    ULong room_bytes = VG_MIN(stack.rlim_cur / 4, LARGEST_COMMAND_BYTES);
    return measure(arguments) + measure(environment) > VG_MAX(room_bytes, LONGEST_WORD_BYTES);
}

static Bool read_at(Int fd, ULong offset, void *bytes, SizeT size_bytes)
{
    return VG_(lseek)(fd, offset, VKI_SEEK_SET) >= 0 &&
           VG_(read)(fd, bytes, size_bytes) == (Int)size_bytes;
}

typedef struct {
    Bool is_foreign;
    Bool is_cut;
    HChar loader[VKI_PATH_MAX]; /* empty if the file needs no loader */
} Elf;

static void read_loader(Int fd, ULong offset, ULong size_bytes, Elf *elf)
{
    elf->is_cut |=
        size_bytes >= sizeof elf->loader || !read_at(fd, offset, elf->loader, size_bytes);
}

/*
 * Returns what an ELF file's headers say. Every field is zero if the file is unreadable or is not
 * an ELF file. The result lasts until the next call.
 */
static const Elf *examine(const HChar *path)
{
    static Elf elf;
    VG_(memset)(&elf, 0, sizeof elf);
    union {
        Elf64_Ehdr wide;
        Elf32_Ehdr narrow;
    } head = {0};
    Int fd = VG_(fd_open)(path, VKI_O_RDONLY | VKI_O_NONBLOCK, 0);
    if (fd < 0)
        return &elf;
    Bool is_elf =
        VG_(read)(fd, &head, sizeof head) >= SELFMAG && VG_(memcmp)(&head, ELFMAG, SELFMAG) == 0;
    Bool is_wide = head.wide.e_ident[EI_CLASS] == ELFCLASS64;
    elf.is_foreign = is_elf && head.wide.e_machine != (is_wide ? EM_X86_64 : EM_386);
    UInt count = is_wide ? head.wide.e_phnum : head.narrow.e_phnum;
    for (UInt i = 0; is_elf && !elf.is_foreign && !elf.is_cut && i < count; i++) {
        Elf32_Phdr narrow = {0};
        Elf64_Phdr wide = {0};
        elf.is_cut =
            is_wide ? !read_at(fd, head.wide.e_phoff + i * sizeof wide, &wide, sizeof wide)
                    : !read_at(fd, head.narrow.e_phoff + i * sizeof narrow, &narrow, sizeof narrow);
        if (wide.p_type == PT_INTERP)
            read_loader(fd, wide.p_offset, wide.p_filesz, &elf);
        if (narrow.p_type == PT_INTERP)
            read_loader(fd, narrow.p_offset, narrow.p_filesz, &elf);
    }
    VG_(close)(fd);
    return &elf;
}

static Bool has_emulator(void)
{
    static ULong entries[1024];
    Int fd = VG_(fd_open)("/proc/sys/fs/binfmt_misc", VKI_O_RDONLY, 0);
    Int size_bytes = fd < 0 ? 0 : VG_(getdents64)(fd, (void *)entries, sizeof entries);
    if (fd >= 0)
        VG_(close)(fd);
    for (Int at = 0; at < size_bytes;) {
        const struct vki_dirent64 *entry = (const void *)((const HChar *)entries + at);
        if (VG_(strncmp)(entry->d_name, "qemu-", 5) == 0)
            return True;
        at += entry->d_reclen;
    }
    return False;
}

static Int check_runnable(const HChar *path)
{
    struct vg_stat status;
    SysRes found = VG_(stat)(path, &status);
    if (sr_isError(found))
        return sr_Err(found);
    Bool may_run = VKI_S_ISREG(status.mode) && VG_(check_executable)(NULL, path, True) == 0;
    return may_run ? 0 : VKI_EACCES;
}

Int pg_exec_check(const HChar *path, Addr arguments, Addr environment)
{
    if (is_too_long(arguments, environment))
        return E2BIG;
    const HChar *program = pg_image_find_interpreter(path);
    if (!program)
        return ELOOP;
    Int error = check_runnable(program);
    if (error)
        return error;
    const Elf *elf = examine(program);
    if (elf->is_cut || (elf->is_foreign && !has_emulator()))
        return VKI_ENOEXEC;
    return elf->loader[0] ? check_runnable(elf->loader) : 0;
}

Bool pg_exec_is_foreign(const HChar *path)
{
    const HChar *program = pg_image_find_interpreter(path);
    return program && examine(program)->is_foreign;
}
