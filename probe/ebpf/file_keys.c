#include "probe/ebpf/file_keys.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "probe/track/machine.h"

/* The kernel refuses to look at our mappings while another of our threads waits to change them. */
#define IDENTIFY_ATTEMPTS 1000
#define IDENTIFY_PAUSE_US 100
#define MOUNTS_LIFETIME_NS UINT64_C(1000000000)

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

uint32_t probe_file_id_of(ProbeFiles *files, ProbeInode file, uint64_t page)
{
    return file.inode ? probe_files_cached(files, probe_file_key_of(file), NULL, 0,
                                           page << PROBE_PAGE_SHIFT)
                      : 0;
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

char *probe_path_join(const ProbePath *path)
{
    g_auto(GStrv) names = pg_split_words(path->names, path->size_bytes);
    GString *text = g_string_new(NULL);
    for (guint i = g_strv_length(names); i-- > 0;)
        g_string_append_printf(text, "/%s", names[i]);
    if (!text->len)
        g_string_append_c(text, '/');
    return g_string_free(text, FALSE);
}

uint32_t probe_file_names_read(ProbeFileNames *names, ProbeFiles *files, const ProbeFileName *name)
{
    if (!names->mounts || name->head.time_ns > names->mounts_read_ns + MOUNTS_LIFETIME_NS) {
        probe_file_names_clear(names);
        names->mounts = probe_machine_read_mounts();
        names->mounts_read_ns = name->head.time_ns;
    }
    ProbeFileKey key = probe_file_key_of(name->file);
    g_autofree char *inner = probe_path_join(&name->path);
    g_autofree char *path = NULL;
    if (name->path.complete)
        path = probe_machine_mounted_path(
            names->mounts, probe_file_key_of((ProbeInode){.device = name->system_device}).device,
            inner);
    if (!path && name->path.size_bytes)
        path = g_strdup_printf("[%u:%u]%s%s", major(key.device), minor(key.device),
                               name->path.complete ? "" : "/...", inner);
    return probe_files_cached(files, key, path, name->size_bytes, 0);
}

void probe_file_names_clear(ProbeFileNames *names)
{
    g_clear_pointer(&names->mounts, g_ptr_array_unref);
}
