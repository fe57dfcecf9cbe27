/*
 * Follows the current thread's Python frames. A code object may be freed long before the daemon
 * comes to it, so its names and its table of lines are sent when it is first met.
 */
#pragma once

#include "probe/ebpf/bpf/pieces.h"

#define PYTHON_PROCESSES 8192
#define MAX_PYTHON_THREADS 2048
#define MAX_PYTHON_FRAMES 4096
#define SENT_CODE_SLOTS 65536
#define HASHED_BYTES (sizeof(MemoryWindow) - 1)
#define POINTER_TAG_BITS 3
#define LEAST_IMMORTAL_COUNT 900000000

/* The daemon adds each process in which it finds an interpreter. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PYTHON_PROCESSES);
    __type(key, uint32_t);
    __type(value, PgPythonLayout);
} pythons SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SENT_CODE_SLOTS);
    __type(key, uint32_t);
    __type(value, uint64_t);
} sent_codes SEC(".maps");

static __always_inline void inherit_python(uint32_t pid, uint32_t parent_pid)
{
    PgPythonLayout *layout = bpf_map_lookup_elem(&pythons, &parent_pid);
    if (layout)
        bpf_map_update_elem(&pythons, &pid, layout, 0);
    else
        bpf_map_delete_elem(&pythons, &pid);
}

/* The daemon may have found the new program's interpreter already, while exec was mapping it. */
static __always_inline void forget_old_python(uint32_t pid, struct mm_struct *mm)
{
    const PgPythonLayout *layout = bpf_map_lookup_elem(&pythons, &pid);
    if (layout && (layout->first_interpreter < BPF_CORE_READ(mm, start_data) ||
                   layout->first_interpreter >= BPF_CORE_READ(mm, end_data)))
        bpf_map_delete_elem(&pythons, &pid);
}

/* Returns the word at `offset` in a buffer of `size_bytes`. The daemon has checked the offset. */
static __always_inline uint64_t field_at(const uint8_t *bytes, uint64_t size_bytes, uint64_t offset)
{
    asm volatile("" : "+r"(offset));
    return offset <= size_bytes - sizeof(uint64_t) ? *(const uint64_t *)(bytes + offset) : 0;
}

#define FRAME_FIELD(draft, name)                                                                   \
    field_at((draft)->script.frame_bytes, PG_PYTHON_FRAME_BYTES, (draft)->python.name)
#define CODE_FIELD(draft, name)                                                                    \
    field_at((draft)->script.code_bytes, PG_PYTHON_CODE_BYTES, (draft)->python.name)

/* Looks at one thread of one interpreter. Python knows a thread by the address of its own data. */
static long find_python_thread(uint32_t index __attribute__((unused)), StackDraft **place)
{
    StackDraft *draft = *place;
    const PgPythonLayout *python = &draft->python;
    uint64_t thread = draft->script.thread;
    if (!thread) {
        uint64_t interpreter = draft->script.interpreter;
        if (!interpreter)
            return 1;
        draft->script.thread = read_user_word(interpreter + python->interpreter_threads);
        draft->script.interpreter = read_user_word(interpreter + python->interpreter_next);
        return 0;
    }
    if (read_user_word(thread + python->thread_id) == draft->script.self) {
        draft->script.loop = draft->script.frame = read_user_word(thread + python->thread_frame);
        if (python->has_loops)
            draft->script.frame = read_user_word(draft->script.loop + python->loop_frame);
        if (draft->script.frame)
            return 1;
    }
    draft->script.thread = read_user_word(thread + python->thread_next);
    return 0;
}

/* Adds to a hash as much of some memory as fits the window. */
__noinline uint64_t hash_memory(MemoryWindow *window, uint64_t hash, uint64_t address,
                                uint64_t size_bytes)
{
    if (!window)
        return 0;
    asm volatile("" : "+r"(size_bytes));
    if (size_bytes > HASHED_BYTES)
        size_bytes = HASHED_BYTES;
    uint64_t last = size_bytes / sizeof(uint64_t);
    window->words[last] = 0;
    bpf_probe_read_user(window->words, size_bytes, (void *)address);
    /* The verifier of 6.1 needs the constant bound, which the compiler must not fold away. */
    for (uint64_t i = 0; i < sizeof *window / sizeof *window->words; i++) {
        asm volatile("" : "+r"(last));
        if (i > last)
            break;
        hash = probe_mix(hash, window->words[i]);
    }
    return hash;
}

/* Hashes an object's length and data. Of long data, that takes only the two ends. */
static __always_inline uint64_t hash_object(StackDraft *draft, uint64_t length_address,
                                            uint64_t data)
{
    uint64_t length = read_user_word(length_address);
    uint64_t hash = hash_memory(&draft->window, length, data, length);
    return length <= HASHED_BYTES
               ? hash
               : hash_memory(&draft->window, hash, data + length - HASHED_BYTES, HASHED_BYTES);
}

/*
 * Python 3.11 and 3.12 have their import machinery's code in the binary, with a huge count of
 * references. Such code is never freed, so its addresses are enough to know it by.
 */
static __always_inline bool is_immortal(const StackDraft *draft)
{
    uint64_t count = *(const uint64_t *)draft->script.code_bytes;
    return count >= LEAST_IMMORTAL_COUNT && count <= UINT32_MAX;
}

/* A new code object often takes the very addresses of one that was freed, so content counts too. */
static __always_inline uint64_t identify_code(StackDraft *draft, uint64_t code)
{
    const PgPythonLayout *python = &draft->python;
    uint64_t name = CODE_FIELD(draft, code_name);
    uint64_t file = CODE_FIELD(draft, code_file);
    uint64_t table = CODE_FIELD(draft, code_table);
    uint64_t id =
        probe_mix(probe_mix(state.code_salt, code), (uint32_t)CODE_FIELD(draft, code_first_line));
    if (is_immortal(draft))
        return probe_mix(probe_mix(id ^ name, file), table) | 1;
    id = probe_mix(id ^ name,
                   hash_object(draft, name + python->text_length, name + python->text_ascii_data));
    id = probe_mix(id ^ file,
                   hash_object(draft, file + python->text_length, file + python->text_ascii_data));
    return probe_mix(id ^ table,
                     hash_object(draft, table + python->bytes_size, table + python->bytes_data)) |
           1;
}

/* Sends one of the four objects that describe the code at `cursor`. */
static long send_code_part(uint32_t index, StackDraft **place)
{
    StackDraft *draft = *place;
    const PgPythonLayout *python = &draft->python;
    uint64_t start = draft->cursor;
    uint64_t size_bytes = PG_PYTHON_CODE_BYTES;
    if (index == 1) {
        start = CODE_FIELD(draft, code_table);
        size_bytes = read_user_word(start + python->bytes_size);
        size_bytes = python->bytes_data +
                     (size_bytes < PG_PYTHON_TABLE_BYTES ? size_bytes : PG_PYTHON_TABLE_BYTES);
    } else if (index > 1) {
        start = index == 2 ? CODE_FIELD(draft, code_name) : CODE_FIELD(draft, code_file);
        size_bytes = read_user_word(start + python->text_length) * sizeof(uint32_t);
        size_bytes = python->text_wide_data +
                     (size_bytes < PG_PYTHON_TEXT_BYTES ? size_bytes : PG_PYTHON_TEXT_BYTES);
    }
    copy_range(draft, start, size_bytes);
    return 0;
}

static __always_inline void send_code(StackDraft *draft, uint64_t code, uint64_t id)
{
    uint32_t slot = (id >> 32) % SENT_CODE_SLOTS;
    uint64_t *sent = bpf_map_lookup_elem(&sent_codes, &slot);
    if (!sent || *sent == id)
        return;
    begin_copy(draft, id);
    draft->cursor = code;
    bpf_loop(4, send_code_part, &draft, 0);
    ProbeCodeRecord *record =
        draft->copy.is_full ? NULL : bpf_ringbuf_reserve(&stack_ring, sizeof *record, 0);
    if (!record)
        return;
    record->head = (ProbeStackHead){id, draft->head.tid, PROBE_PYTHON_CODE};
    record->address = code;
    record->layout = draft->python;
    submit(record);
    *sent = id;
}

/*
 * Returns the id of the code that the frame in `frame_bytes` runs, or 0 if it runs none of
 * Python's.
 */
static __always_inline uint64_t read_code(StackDraft *draft, uint64_t code)
{
    if (bpf_probe_read_user(draft->script.code_bytes, PG_PYTHON_CODE_BYTES, (void *)code) != 0)
        return 0;
    /* The interpreter has code of its own, as for the end of __init__, which it names only once. */
    if (CODE_FIELD(draft, code_name) == CODE_FIELD(draft, code_file))
        return 0;
    uint64_t id = identify_code(draft, code);
    send_code(draft, code, id);
    return id;
}

/*
 * To identify code takes seven reads, and nested imports run the same few functions over and over.
 * A frame keeps its code alive, so within one walk an address stands for the same code.
 */
static __always_inline uint64_t find_code(StackDraft *draft, uint64_t code)
{
    uint64_t slot = code * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MET_CODE_BITS);
    if (draft->script.met_codes[slot] == code)
        return code ? draft->script.met_ids[slot] : 0;
    uint64_t id = read_code(draft, code);
    draft->script.met_codes[slot] = code;
    draft->script.met_ids[slot] = id;
    return id;
}

static long walk_python_frame(uint32_t index __attribute__((unused)), StackDraft **place)
{
    StackDraft *draft = *place;
    const PgPythonLayout *python = &draft->python;
    uint64_t frame = draft->script.frame;
    /* The entry byte is a frame's last field that matters, and the frame may end soon after it. */
    uint64_t size_bytes = python->frame_entry + UINT64_C(1);
    asm volatile("" : "+r"(size_bytes));
    if (!frame || size_bytes > PG_PYTHON_FRAME_BYTES ||
        bpf_probe_read_user(draft->script.frame_bytes, size_bytes, (void *)frame) != 0)
        return 1;
    draft->script.frame = FRAME_FIELD(draft, frame_previous);
    bool is_entry = (uint8_t)FRAME_FIELD(draft, frame_entry) >= python->least_entry;
    uint64_t anchor = !is_entry ? 0 : python->has_shims ? frame : draft->script.loop;
    if (is_entry && !python->has_shims)
        draft->script.loop = read_user_word(anchor + python->loop_previous);

    uint64_t count = *(volatile uint16_t *)&draft->state.script_count;
    if (count >= PROBE_MAX_FRAMES) {
        /* The walk goes on only to find the loop that the last frames belong to. */
        draft->state.has_more_scripts = true;
        if (!draft->frames[PROBE_MAX_FRAMES - 1].script.anchor)
            draft->frames[PROBE_MAX_FRAMES - 1].script.anchor = anchor;
        return draft->frames[PROBE_MAX_FRAMES - 1].script.anchor != 0;
    }
    ProbeFrameRecord *record = &draft->frames[count];
    uint64_t code = FRAME_FIELD(draft, frame_code) & ~(uint64_t)POINTER_TAG_BITS;
    record->script.anchor = anchor;
    record->script.offset_bytes =
        (int64_t)(FRAME_FIELD(draft, frame_instruction) - code - python->code_instructions);
    record->script.code = is_entry && python->has_shims ? 0 : find_code(draft, code);
    draft->hash = probe_mix(
        draft->hash, record->script.code ? record->script.code + record->script.offset_bytes : 0);
    draft->state.script_count++;
    return 0;
}

static __always_inline void walk_python(StackDraft *draft, struct task_struct *task, uint32_t pid)
{
    const PgPythonLayout *layout = bpf_map_lookup_elem(&pythons, &pid);
    if (!layout)
        return;
    draft->python = *layout;
    draft->script.interpreter = read_user_word(layout->first_interpreter);
    draft->script.thread = draft->script.frame = 0;
    draft->script.self = task->thread.fsbase;
    __builtin_memset(draft->script.met_codes, 0, sizeof draft->script.met_codes);
    bpf_loop(MAX_PYTHON_THREADS, find_python_thread, &draft, 0);
    bpf_loop(MAX_PYTHON_FRAMES, walk_python_frame, &draft, 0);
}
