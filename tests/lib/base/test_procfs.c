/* A list of mappings that the kernel wrote while one of them was growing. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/procfs.h"
#include "tests/support/check.h"

#define SIZE_BYTES (1 << 20)

static void test_a_mapping_that_grows_meanwhile_counts_once(void **state G_GNUC_UNUSED)
{
    char *block = mmap(NULL, 2 * (size_t)SIZE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(block, SIZE_BYTES, PROT_EXEC), 0);
    g_autofree char *head = g_strdup_printf("\n%lx-", (unsigned long)block);
    g_autoptr(GString) text = g_string_new(NULL);
    int fd = open("/proc/self/smaps", O_RDONLY);
    for (char byte; read(fd, &byte, 1) == 1;) {
        g_string_append_c(text, byte);
        if (g_str_has_suffix(text->str + MAX(text->len, 32) - 32, head))
            assert_int_equal(mprotect(block, 2 * (size_t)SIZE_BYTES, PROT_EXEC), 0);
    }
    close(fd);

    fd = memfd_create("smaps", 0);
    assert_int_equal(write(fd, text->str, text->len), text->len);
    g_autofree char *name = g_strdup_printf("fd/%d", fd);
    g_autoptr(GArray) areas = pg_procfs_areas(getpid(), name);
    uint64_t size_bytes = 0;
    for (guint i = 0; i < areas->len; i++) {
        const PgProcArea *area = &g_array_index(areas, PgProcArea, i);
        size_bytes += area->start == (uintptr_t)block ? area->end - area->start : 0;
    }
    assert_int_equal(size_bytes, 2 * SIZE_BYTES);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_mapping_that_grows_meanwhile_counts_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
