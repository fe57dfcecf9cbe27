#include "probe/ebpf/swap_devices.h"

#include <bpf/bpf.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/procfs.h"
#include "lib/recording/bytes.h"

#define NO_ADDRESS UINT64_MAX

static uint64_t find_table(void)
{
    g_autofree char *symbols = NULL;
    g_file_get_contents("/proc/kallsyms", &symbols, NULL, NULL);
    char *name = symbols ? strstr(symbols, " swap_info\n") : NULL;
    const char *line = name ? memrchr(symbols, '\n', name - symbols) : NULL;
    return (line ? g_ascii_strtoull(line, NULL, 16) : 0) ?: NO_ADDRESS;
}

/* Returns the lowest type from `first` on that is in use, or `first` if the kernel does not say. */
static guint next_type(const ProbePrograms *programs, uint64_t *table_address, guint first)
{
    *table_address = *table_address ?: find_table();
    for (guint type = first; *table_address != NO_ADDRESS && type < PROBE_SWAP_TYPES; type++) {
        uint64_t arguments[] = {*table_address, type};
        LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
        if (bpf_prog_test_run_opts(probe_programs_fd(programs, "has_swap_type"), &run) == 0 &&
            run.retval)
            return type;
    }
    return first;
}

guint probe_swap_devices_send(ProbeOutput *output, const ProbePrograms *programs,
                              uint64_t *table_address)
{
    /* With fentry, reading /proc/swaps makes the program `swap_listed` keep each line's type. */
    volatile ProbeState *state = programs->state;
    state->swap_line_count = 0;
    g_auto(GStrv) lines = pg_read_lines("/proc/swaps");
    guint count = 0;
    for (guint i = 0, type = 0; lines[0] && lines[i + 1]; i++, type++) {
        char *rest = lines[i + 1] + strcspn(lines[i + 1], " \t");
        uint64_t kilobytes;
        if (!pg_parse_numbers(rest, 10, &kilobytes, 1))
            continue;
        *rest = '\0';
        g_autofree char *path = g_strcompress(lines[i + 1]);
        type = i < state->swap_line_count ? state->swap_line_types[i]
                                          : next_type(programs, table_address, type);
        Pagein__SwapDevice device = PAGEIN__SWAP_DEVICE__INIT;
        device.id = type + 1;
        device.path = pg_bytes_of(path);
        device.slot_count = kilobytes * 1024 / getpagesize() + 1; /* Slot 0 is the header. */
        pg_write_note(&output->notes, 0, PG_NOTE_OF(SWAP_DEVICE, swap_device, &device));
        count++;
    }
    return count;
}
