/*
 * Where one build of CPython keeps its threads' frames. The probe's eBPF programs read this too, so
 * this header needs no library.
 */
#pragma once

#include <stdint.h>

/*
 * The eBPF programs read this much of a frame and of a code object, and no field lies further in.
 */
#define PG_PYTHON_FRAME_BYTES 96
#define PG_PYTHON_CODE_BYTES 192

/* A longer name, path or table of lines is read only this far. */
#define PG_PYTHON_TEXT_BYTES 2048
#define PG_PYTHON_TABLE_BYTES (256u << 10)

/* Unless a comment says otherwise, each member is the offset of a field in its structure. */
typedef struct {
    uint64_t first_interpreter; /* the address of the pointer to the first interpreter */
    uint16_t interpreter_next;
    uint16_t interpreter_threads;
    uint16_t thread_next;
    uint16_t thread_id;
    uint16_t thread_frame; /* With `has_loops`, this leads to a loop's record and not to a frame. */

    /* Until 3.12, each run of the interpreter's loop has a record on the machine's stack. */
    uint16_t has_loops;
    uint16_t loop_frame;
    uint16_t loop_previous;

    uint16_t frame_previous;
    uint16_t frame_code;
    uint16_t frame_instruction;
    /*
     * A frame is the outermost of its loop if the byte at `frame_entry` is `least_entry` or more.
     * With `has_shims`, such a frame runs no code, and itself lies on the machine's stack.
     */
    uint16_t frame_entry;
    uint16_t least_entry;
    uint16_t has_shims;

    uint16_t code_name;
    uint16_t code_file;
    uint16_t code_table;
    uint16_t code_first_line;
    uint16_t code_instructions;

    uint16_t bytes_size;
    uint16_t bytes_data;
    uint16_t text_length;
    uint16_t text_state;
    uint16_t text_kind_shift; /* A character's width begins at this bit of the state. */
    uint16_t text_ascii_data;
    uint16_t text_wide_data;
} PgPythonLayout;
