/* The input is a file of any kind, read as it is and then with its checksums made right. */
#include <sys/mman.h>
#include <unistd.h>

#include "lib/import/open.h"
#include "lib/model/apply.h"
#include "lib/model/replay.h"
#include "tests/fuzz/fuzz.h"

static void read_file(const uint8_t *data, size_t size_bytes)
{
    int fd = memfd_create("input", 0);
    g_assert(write(fd, data, size_bytes) == (ssize_t)size_bytes);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GError) error = NULL;
    g_autoptr(PgSource) source = pg_open(path, NULL, &error);
    close(fd);
    g_assert(!source != !error);
    if (!source)
        return;
    g_autoptr(PgModel) model = pg_model_new(pg_source_header(source));
    fuzz_shrink_budget(model);
    gboolean replayed = pg_replay(source, model, NULL, NULL, &error);
    g_assert(replayed == !error);
    g_free(pg_source_damage(source));
    g_assert(pg_source_progress(source) >= 0 && pg_source_progress(source) <= 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    read_file(data, size_bytes);
    g_autofree uint8_t *mended = g_memdup2(data, size_bytes);
    for (size_t i = 0; i + PG_FRAME_HEAD_BYTES <= size_bytes;) {
        size_t frame_bytes = pg_frame_size(mended + i, NULL);
        gboolean is_whole = frame_bytes && frame_bytes <= size_bytes - i;
        if (is_whole)
            fuzz_mend_frame(mended + i, frame_bytes);
        i += is_whole ? frame_bytes : 1;
    }
    if (size_bytes && memcmp(mended, data, size_bytes) != 0)
        read_file(mended, size_bytes);
    return 0;
}
