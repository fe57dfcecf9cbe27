#include "probe/ebpf/file_keys.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The kernel refuses to look at our mappings while another of our threads waits to change them. */
#define IDENTIFY_ATTEMPTS 1000
#define IDENTIFY_PAUSE_US 100

/* Returns the offset in bytes of a member of a structure, or -1 if there is no such member. */
static int64_t offset_of(const struct btf *types, const char *structure, const char *member)
{
    int id = btf__find_by_name_kind(types, structure, BTF_KIND_STRUCT);
    const struct btf_type *type = id > 0 ? btf__type_by_id(types, id) : NULL;
    for (uint32_t i = 0; type && i < btf_vlen(type); i++)
        if (strcmp(btf__name_by_offset(types, btf_members(type)[i].name_off), member) == 0)
            return btf_member_bit_offset(type, i) / 8;
    return -1;
}

void probe_file_keys_configure(ProbeSettings *settings, struct btf *kernel)
{
    struct btf *module = btf__load_module_btf("btrfs", kernel);
    const struct btf *types = module ?: kernel;
    int64_t inode = offset_of(types, "btrfs_inode", "vfs_inode");
    int64_t root = offset_of(types, "btrfs_inode", "root");
    int64_t device = offset_of(types, "btrfs_root", "anon_dev");
    if (inode >= 0 && root >= 0 && device >= 0) {
        settings->btrfs_root_offset = root - inode;
        settings->btrfs_device_offset = device;
    }
    btf__free(module);
}

ProbeFileKey probe_file_key_of(ProbeInode inode)
{
    return (ProbeFileKey){makedev(inode.device >> 20, inode.device % (1 << 20)), inode.inode,
                          inode.generation};
}

/*
 * Returns a mapping of the file that cannot be accessed, and so reads nothing. Returns MAP_FAILED
 * on failure, or unless the file is a regular one on overlayfs or btrfs.
 */
static void *map_unread(const char *opener)
{
    struct statfs system;
    if (statfs(opener, &system) != 0 ||
        (system.f_type != OVERLAYFS_SUPER_MAGIC && system.f_type != BTRFS_SUPER_MAGIC) ||
        !g_file_test(opener, G_FILE_TEST_IS_REGULAR))
        return MAP_FAILED;
    int fd = open(opener, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return MAP_FAILED;
    void *page = mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE, fd, 0);
    close(fd);
    return page;
}

void probe_file_keys_identify(const ProbePrograms *programs, const char *opener, PgProcArea *area)
{
    void *page = map_unread(opener);
    if (page == MAP_FAILED)
        return;
    uint64_t address = (uint64_t)page;
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof address);
    for (int i = 0; i < IDENTIFY_ATTEMPTS; i++) {
        if (bpf_prog_test_run_opts(probe_programs_fd(programs, "identify_mapping"), &run) != 0 ||
            run.retval)
            break;
        g_usleep(IDENTIFY_PAUSE_US);
    }
    munmap(page, getpagesize());
    if (!run.retval)
        return;
    ProbeFileKey key = probe_file_key_of(programs->state->mapped_file);
    area->device = key.device;
    area->inode = key.inode;
    area->generation = key.generation;
}
