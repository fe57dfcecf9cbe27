/* Recognises CPython in a binary, and reads the names and lines of its code objects. */
#pragma once

#include "lib/symbols/elf_file.h"
#include "lib/symbols/python_layout.h"

#define PG_PYTHON_VERSIONS "3.11 to 3.15"

typedef enum {
    PG_PYTHON_ABSENT,
    PG_PYTHON_UNKNOWN, /* The binary holds an interpreter, but its frames cannot be read. */
    PG_PYTHON_KNOWN,
} PgPythonKind;

/*
 * Looks for an interpreter in the binary at `path`. If it is a known one, this fills in `layout`
 * with its addresses as linked. It is quick for any other binary.
 */
PgPythonKind pg_python_find(Elf *elf, const char *path, PgPythonLayout *layout);

/*
 * Copies as many as it can of `size_bytes` of a process's memory, and returns how many that were.
 */
typedef size_t (*PgMemoryReader)(void *memory, uint64_t address, void *bytes, size_t size_bytes);

/* `name` and `file` are NULL if they could not be read, and `table` has as much as could be. */
typedef struct {
    char *name; /* in UTF-8, and qualified as in "Parser.parse" */
    char *file;
    int32_t first_line;
    GBytes *table;
} PgPythonCode;

/* Returns a new description of the code object at `address`, which may be nonsense. */
PgPythonCode *pg_python_code_read(const PgPythonLayout *layout, uint64_t address,
                                  PgMemoryReader read, void *memory);
void pg_python_code_free(PgPythonCode *code);

/*
 * Returns the line of the instruction that lies `offset_bytes` into the code, or 0 if it has none.
 * A negative offset stands for a frame that has not begun.
 */
uint32_t pg_python_code_line(const PgPythonCode *code, int64_t offset_bytes);
