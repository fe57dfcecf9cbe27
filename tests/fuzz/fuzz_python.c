/* The input is a layout, and then the memory of a process, with a code object at address 0. */
#include "lib/symbols/python.h"
#include "tests/fuzz/fuzz.h"

static size_t read_memory(void *memory, uint64_t address, void *bytes, size_t size_bytes)
{
    PgCursor rest = pg_cursor_after(*(const PgCursor *)memory, address);
    size_bytes = MIN(size_bytes, rest.left_bytes);
    if (size_bytes)
        memcpy(bytes, rest.at, size_bytes);
    return size_bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    PgPythonLayout layout;
    if (size_bytes < sizeof layout)
        return 0;
    memcpy(&layout, data, sizeof layout);
    layout.text_kind_shift %= 9;
    PgCursor memory = {data + sizeof layout, size_bytes - sizeof layout, FALSE};
    PgPythonCode *code = pg_python_code_read(&layout, 0, read_memory, &memory);
    g_assert(!code->name || strlen(code->name) <= 2 * (size_t)PG_PYTHON_TEXT_BYTES);
    for (int64_t offset_bytes = -4; offset_bytes < 1 << 16; offset_bytes += MAX(offset_bytes, 2))
        g_assert(pg_python_code_line(code, offset_bytes) <= INT32_MAX);
    pg_python_code_free(code);
    return 0;
}
