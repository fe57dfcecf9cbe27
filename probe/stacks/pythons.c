#include "probe/stacks/pythons.h"

#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/symbols/image.h"

static gboolean is_first_message(void)
{
    static gint has_spoken;
    return g_atomic_int_compare_and_exchange(&has_spoken, FALSE, TRUE);
}

gboolean probe_python_find(const PgProcArea *area, Elf *elf, PgPythonLayout *layout)
{
    PgPythonKind kind = pg_python_find(elf, area->name, layout);
    if (kind == PG_PYTHON_UNKNOWN && is_first_message()) {
        g_autofree char *path = pg_printable(area->name);
        pg_say("the stacks of %s have only native frames; pagein reads Python's own in the 64-bit "
               "CPython " PG_PYTHON_VERSIONS,
               path);
    }
    if (kind != PG_PYTHON_KNOWN)
        return FALSE;
    PgFile *file = pg_file_new(0, area->name);
    pg_elf_read_segments(elf, file);
    PgMapping mapping = {area->start, area->end - area->start, area->offset,
                         .protection = area->protection, .file = file};
    pg_image_place(&mapping, NULL, NULL);
    layout->first_interpreter += mapping.bias;
    gboolean is_placed = mapping.image != NULL;
    pg_file_free(file);
    return is_placed;
}

static void apologise(void *data G_GNUC_UNUSED, pid_t pid G_GNUC_UNUSED, const PgProcArea *area,
                      Elf *elf)
{
    PgPythonLayout layout;
    if (pg_python_find(elf, area->name, &layout) != PG_PYTHON_ABSENT && is_first_message())
        pg_say("Python's stacks have only native frames with perf events; eBPF, which needs root, "
               "reads Python's own too");
}

ProbeCodeListener probe_python_apology(void)
{
    return (ProbeCodeListener){apologise, NULL};
}
