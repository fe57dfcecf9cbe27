#include "probe/track/mark_switches.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/symbols/elf_file.h"

#define SECTION "pagein_marks"
#define MAGIC "pagein"
#define MAGIC_AFTER_START "pageiN"
#define MAX_SWITCHES 65536

/* This mirrors agent/include/pagein.h. Each source file that includes that header has one. */
typedef struct {
    char magic[6];
    uint8_t is_on_from_start;
    uint8_t recorder_count;
} Switch;

typedef enum {
    ADD_RECORDER,
    ENSURE_RECORDER,
    REMOVE_RECORDER,
} Change;

void probe_mark_switches_ask_descendants(const void *data G_GNUC_UNUSED)
{
    if (prctl(PR_MCE_KILL_GET, 0L, 0L, 0L, 0L) == PR_MCE_KILL_DEFAULT)
        prctl(PR_MCE_KILL, (long)PR_MCE_KILL_SET, (long)PR_MCE_KILL_LATE, 0L, 0L);
}

static int open_memory(const ProbeProcess *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pg_procfs_living_thread(process->pid));
    return open(path, O_RDWR | O_CLOEXEC);
}

/* The mapping was made some time ago, so only the magic shows that the switch is still there. */
static gboolean read_switch(int memory_fd, uint64_t address, Switch *found)
{
    return pread(memory_fd, found, sizeof *found, (off_t)address) == sizeof *found &&
           (memcmp(found->magic, MAGIC, sizeof found->magic) == 0 ||
            memcmp(found->magic, MAGIC_AFTER_START, sizeof found->magic) == 0);
}

/* Tells whether a program has begun to run with this switch off. */
static gboolean is_dropping_marks(int memory_fd, uint64_t address)
{
    Switch found;
    return read_switch(memory_fd, address, &found) && !found.is_on_from_start &&
           !found.recorder_count && memcmp(found.magic, MAGIC, sizeof found.magic) != 0;
}

/* Returns whether there is a switch at `address` that this probe now counts in. */
static gboolean change_switch(int memory_fd, uint64_t address, Change change)
{
    Switch found;
    if (!read_switch(memory_fd, address, &found) ||
        (change == ADD_RECORDER && found.is_on_from_start))
        return FALSE;
    uint8_t count = change == ADD_RECORDER      ? MIN(found.recorder_count + 1, UINT8_MAX)
                    : change == ENSURE_RECORDER ? MAX(found.recorder_count, 1)
                                                : MAX(found.recorder_count, 1) - 1;
    return count == found.recorder_count ||
           pwrite(memory_fd, &count, 1, (off_t)(address + offsetof(Switch, recorder_count))) == 1;
}

static void change_all(const ProbeProcess *process, Change change)
{
    int memory_fd = process->mark_switches ? open_memory(process) : -1;
    if (memory_fd < 0)
        return;
    for (guint i = 0; i < process->mark_switches->len; i++)
        change_switch(memory_fd, g_array_index(process->mark_switches, uint64_t, i), change);
    close(memory_fd);
}

static gboolean is_known(const ProbeProcess *process, uint64_t address)
{
    for (guint i = 0; process->mark_switches && i < process->mark_switches->len; i++)
        if (g_array_index(process->mark_switches, uint64_t, i) == address)
            return TRUE;
    return FALSE;
}

gboolean probe_mark_switches_find(ProbeProcess *process, const PgMapping *mapping, Elf *elf)
{
    uint64_t linked = pg_elf_section_address(elf, SECTION);
    uint64_t start = linked + mapping->bias;
    /* A write to a shared mapping would change the file itself. */
    gboolean is_here = linked && !mapping->shared && start - mapping->start < mapping->size_bytes;
    int memory_fd = is_here ? open_memory(process) : -1;
    if (memory_fd < 0)
        return FALSE;
    gboolean is_late = FALSE;
    size_t count =
        MIN(pg_elf_section_bytes(elf, SECTION).left_bytes / sizeof(Switch), MAX_SWITCHES);
    for (uint64_t address = start; address < start + count * sizeof(Switch);
         address += sizeof(Switch)) {
        /* A library that is loaded again has fresh switches, where its old ones were. */
        gboolean was_known = is_known(process, address);
        is_late |= is_dropping_marks(memory_fd, address);
        if (change_switch(memory_fd, address, was_known ? ENSURE_RECORDER : ADD_RECORDER) &&
            !was_known) {
            process->mark_switches =
                process->mark_switches ?: g_array_new(FALSE, FALSE, sizeof address);
            g_array_append_val(process->mark_switches, address);
        }
    }
    close(memory_fd);
    return is_late;
}

void probe_mark_switches_inherit(ProbeProcess *child, const ProbeProcess *parent)
{
    child->mark_switches = parent->mark_switches ? g_array_copy(parent->mark_switches) : NULL;
    change_all(child, ENSURE_RECORDER);
}

void probe_mark_switches_release(ProbeProcess *process)
{
    change_all(process, REMOVE_RECORDER);
    g_clear_pointer(&process->mark_switches, g_array_unref);
}
