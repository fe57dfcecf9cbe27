#include "probe/track/machine.h"

#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/procfs.h"
#include "lib/recording/bytes.h"

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

typedef struct {
    uint64_t first_frame;
    uint64_t frame_count;
    uint32_t node;
    char name[16];
} Zone;

static GArray *read_zones(void)
{
    GArray *zones = g_array_new(FALSE, FALSE, sizeof(Zone));
    g_auto(GStrv) lines = pg_read_lines("/proc/zoneinfo");
    Zone zone = {0};
    for (GStrv at = lines; *at; at++) {
        const char *line = g_strstrip(*at);
        uint64_t number = 0;
        pg_parse_numbers(line, 10, &number, 1);
        if (g_str_has_prefix(line, "Node ")) {
            zone.node = number;
            g_strlcpy(zone.name, strrchr(line, ' ') + 1, sizeof zone.name);
        } else if (g_str_has_prefix(line, "spanned ")) {
            zone.frame_count = number;
        } else if (g_str_has_prefix(line, "start_pfn:")) {
            zone.first_frame = number;
            g_array_append_val(zones, zone);
        }
    }
    return zones;
}

gboolean probe_machine_has_cpu(int cpu)
{
    g_auto(GStrv) lines = pg_read_lines("/sys/devices/system/cpu/cpu%d/online", cpu);
    return g_strcmp0(lines[0], "0") != 0;
}

gboolean probe_machine_traces_all_emptying(void)
{
    g_auto(GStrv) memory = pg_read_lines("/proc/meminfo");
    g_auto(GStrv) flags = pg_read_lines("/sys/devices/system/cpu/modalias");
    g_auto(GStrv) clocks =
        pg_read_lines("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    /* The list of the processor's features has numbers, and 01A3 is that of AMD's INVLPGB. */
    return !pg_number_after(memory, "SwapTotal:") && *flags && !strstr(*flags, ",01A3") &&
           *clocks && !strstr(*clocks, "hyperv") && !strstr(*clocks, "xen");
}

uint64_t probe_machine_frame_limit(void)
{
    g_autoptr(GArray) zones = read_zones();
    uint64_t limit = 0;
    for (guint i = 0; i < zones->len; i++) {
        const Zone *zone = &g_array_index(zones, Zone, i);
        limit = MAX(limit, zone->first_frame + zone->frame_count);
    }
    return limit;
}

static void add_range(GPtrArray *ranges, const Zone *zone, uint64_t first, uint64_t end)
{
    first = MAX(first, zone->first_frame);
    end = MIN(end, zone->first_frame + zone->frame_count);
    if (first >= end)
        return;
    Pagein__FrameRange range = PAGEIN__FRAME_RANGE__INIT;
    range.first_frame = first;
    range.frame_count = end - first;
    range.node = zone->node;
    range.zone = pg_bytes_of(g_intern_string(zone->name));
    g_ptr_array_add(ranges, g_memdup2(&range, sizeof range));
}

GPtrArray *probe_machine_frame_ranges(void)
{
    g_autoptr(GArray) zones = read_zones();
    GPtrArray *ranges = g_ptr_array_new_with_free_func(g_free);
    /*
     * A zone's span includes its holes, which /proc/iomem reveals. Without CAP_SYS_ADMIN that file
     * shows every address as 0, and the whole span is sent.
     */
    g_auto(GStrv) lines = pg_read_lines("/proc/iomem");
    for (guint i = 0; i < zones->len; i++) {
        guint count_before = ranges->len;
        uint64_t bytes[2];
        for (GStrv line = lines; *line; line++)
            if (strstr(*line, ": System RAM") && pg_parse_numbers(*line, 16, bytes, 2) == 2)
                add_range(ranges, &g_array_index(zones, Zone, i), bytes[0] / getpagesize(),
                          (bytes[1] + 1) / getpagesize());
        if (ranges->len == count_before)
            add_range(ranges, &g_array_index(zones, Zone, i), 0, UINT64_MAX);
    }
    return ranges;
}

/* Returns a word of a file that is a table of words, or 0 if it cannot be read. */
static uint64_t read_entry(const char *path, uint64_t index)
{
    uint64_t entry = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size_bytes = pread(fd, &entry, sizeof entry, (off_t)(index * sizeof entry));
    close(fd);
    return size_bytes == sizeof entry ? entry : 0;
}

static uint64_t frame_after_reading(const volatile char *page)
{
    (void)*page;
    return read_entry("/proc/self/pagemap", (uintptr_t)page / getpagesize()) &
           PROBE_PAGEMAP_LOCATION;
}

/* Returns the frame that two fresh pages of a size share once they have been read, or else 0. */
static uint64_t find_zeroes(size_t page_bytes, int advice)
{
    char *area = mmap(NULL, 3 * page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return 0;
    madvise(area, 3 * page_bytes, advice);
    char *first = area + -(uintptr_t)area % page_bytes;
    uint64_t frame = frame_after_reading(first);
    gboolean is_shared = frame == frame_after_reading(first + page_bytes);
    munmap(area, 3 * page_bytes);
    return is_shared ? frame : 0;
}

void probe_machine_see_huge_page(ProbeOutput *output, uint64_t frame)
{
    if (output->huge_zero_frame)
        return;
    uint64_t first = frame & -(HUGE_PAGE_BYTES / getpagesize());
    if (!(read_entry("/proc/kpageflags", first) >> KPF_ZERO_PAGE & 1))
        return;
    /* The kernel keeps the page, and so its frames, until every process that has read it ends. */
    find_zeroes(HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    output->huge_zero_frame = first;
    probe_machine_send_layout(output);
}

void probe_machine_send_layout(ProbeOutput *output)
{
    g_autoptr(GPtrArray) ranges = probe_machine_frame_ranges();
    Pagein__MemoryLayout layout = PAGEIN__MEMORY_LAYOUT__INIT;
    layout.zero_frame = find_zeroes(getpagesize(), MADV_NOHUGEPAGE);
    layout.huge_zero_frame = output->huge_zero_frame;
    layout.n_ranges = ranges->len;
    layout.ranges = (Pagein__FrameRange **)ranges->pdata;
    pg_write_note(&output->notes, 0, PG_NOTE_OF(MEMORY_LAYOUT, memory_layout, &layout));
}

typedef struct {
    uint64_t device;
    char *root; /* the part of the file system that is mounted */
    char *place;
} Mount;

static void free_mount(void *data)
{
    Mount *mount = data;
    g_free(mount->root);
    g_free(mount->place);
    g_free(mount);
}

GPtrArray *probe_machine_read_mounts(void)
{
    GPtrArray *mounts = g_ptr_array_new_with_free_func(free_mount);
    g_auto(GStrv) lines = pg_read_lines("/proc/self/mountinfo");
    for (GStrv line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", 6);
        uint64_t device[2];
        if (g_strv_length(fields) < 6 || pg_parse_numbers(fields[2], 10, device, 2) != 2)
            continue;
        Mount mount = {makedev(device[0], device[1]), g_strcompress(fields[3]),
                       g_strcompress(fields[4])};
        g_ptr_array_add(mounts, g_memdup2(&mount, sizeof mount));
    }
    return mounts;
}

char *probe_machine_mounted_path(const GPtrArray *mounts, uint64_t device, const char *path)
{
    for (guint i = 0; i < mounts->len; i++) {
        const Mount *mount = g_ptr_array_index(mounts, i);
        size_t length = strcmp(mount->root, "/") == 0 ? 0 : strlen(mount->root);
        if (mount->device == device && strncmp(path, mount->root, length) == 0 &&
            (path[length] == '/' || !path[length]))
            return g_build_filename(mount->place, path + length, NULL);
    }
    return NULL;
}
