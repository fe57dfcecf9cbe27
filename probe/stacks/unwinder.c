#include "probe/stacks/unwinder.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"
#include "lib/symbols/unwind.h"
#include "lib/symbols/unwind_guess.h"
#include "probe/stacks/scripts.h"
#include "probe/track/events.h"

#define KNOWN_RULE_BITS 15
#define CODE_BYTES (8u << 20)
#define LIGHT_CODE_BYTES (1u << 20)

G_STATIC_ASSERT(PROBE_MAX_FRAMES == PG_MAX_STACK_DEPTH && PROBE_REGISTERS == PG_UNWIND_REGISTERS);

/* The rule at a linked address, whose function has been announced too. */
typedef struct {
    const PgFile *image;
    uint64_t address;
    PgUnwindRule rule;
} KnownRule;

struct ProbeUnwinder {
    ProbeProcesses *processes;
    uint32_t depth;
    ProbePupil pupil;
    ProbeCaptures *captures;
    ProbeScripts *scripts;
    uint64_t lost_count;
    KnownRule known[1 << KNOWN_RULE_BITS];
};

/* One stack, as far as it has been worked out. */
typedef struct {
    ProbeUnwinder *unwinder;
    ProbeProcess *process;
    ProbeCapture *capture;
    const PgRegion *region; /* This holds the code of the latest frame. */
    PgUnwind unwind;
    PgStack stack;
    uint64_t ips[PG_MAX_STACK_DEPTH];
    ProbeExtent extents[PG_MAX_STACK_DEPTH];
} Walk;

ProbeUnwinder *probe_unwinder_new(ProbeProcesses *processes, uint32_t depth, ProbeCaptureFeed feed,
                                  ProbePupil pupil)
{
    ProbeUnwinder *unwinder = g_new0(ProbeUnwinder, 1);
    unwinder->processes = processes;
    unwinder->depth = depth;
    unwinder->pupil = pupil;
    unwinder->captures = probe_captures_new(feed);
    unwinder->scripts = probe_scripts_new(unwinder->captures, processes->files, pupil.code_salt,
                                          processes->is_light ? LIGHT_CODE_BYTES : CODE_BYTES);
    return unwinder;
}

void probe_unwinder_free(ProbeUnwinder *unwinder)
{
    probe_scripts_free(unwinder->scripts);
    probe_captures_free(unwinder->captures);
    g_free(unwinder);
}

static PgBinary *binary_of(const Walk *walk)
{
    const PgFile *image = walk->region->mapping->image;
    return image ? pg_namer_binary(probe_files_namer(walk->unwinder->processes->files), image)
                 : NULL;
}

/* Announces the function at `ip`, and finds its rule. Returns FALSE if there is no code at `ip`. */
static gboolean find_rule(Walk *walk, uint64_t ip, PgUnwindRule *rule)
{
    if (!walk->region || ip < walk->region->start || ip >= walk->region->end)
        walk->region = pg_address_space_find(walk->process->mappings, ip);
    /* The code that made an event was running, whatever has become of its mapping since. */
    if (!walk->region || (!(walk->region->protection & PROT_EXEC) && walk->stack.depth))
        return FALSE;
    const PgMapping *mapping = walk->region->mapping;
    uint64_t slot =
        probe_mix((uintptr_t)mapping->image, ip - mapping->bias) >> (64 - KNOWN_RULE_BITS);
    KnownRule *known = &walk->unwinder->known[slot];
    if (known->image && known->image == mapping->image && known->address == ip - mapping->bias) {
        *rule = known->rule;
        return TRUE;
    }
    probe_events_name_code(walk->unwinder->processes, walk->process, walk->region, ip);
    /* Naming may have shown which binary the code is from. */
    walk->region = pg_address_space_find(walk->process->mappings, ip);
    mapping = walk->region->mapping;
    PgBinary *binary = binary_of(walk);
    *rule = pg_unwind_find_rule(binary, ip - mapping->bias, walk->unwind.word_bytes);
    if (binary)
        *known = (KnownRule){mapping->image, ip - mapping->bias, *rule};
    return TRUE;
}

static void teach(const Walk *walk, uint64_t ip, PgUnwindRule rule)
{
    const ProbeStackState *state = &walk->capture->stack->state;
    if (!walk->unwinder->pupil.rules || state->is_32_bit)
        return;
    uint64_t key = probe_rule_key(state->salt, ip);
    volatile ProbeRuleSet *set = &walk->unwinder->pupil.rules[key % PROBE_RULE_SETS];
    ProbeRuleWord taught = {rule};
    /* The rule goes into an entry that it has already, or an empty one, or else either. */
    size_t way = set->entries[0].key == key   ? 0
                 : set->entries[1].key == key ? 1
                 : !set->entries[0].key       ? 0
                 : !set->entries[1].key       ? 1
                                              : (size_t)g_random_boolean();
    if (set->entries[way].key == key && set->entries[way].value.word == taught.word)
        return;
    set->entries[way].key = 0;
    set->entries[way].value.word = taught.word;
    set->entries[way].key = key;
}

/* Adds a frame, and sets `*rule` to its rule. Returns FALSE if no frame can have this address. */
static gboolean add_frame(Walk *walk, uint64_t ip, uint64_t sp, PgUnwindRule *rule)
{
    uint32_t depth = walk->stack.depth;
    gboolean is_caller = depth && !walk->unwind.was_interrupted;
    *rule = (PgUnwindRule){.kind = PG_RULE_NONE};
    gboolean is_code = find_rule(walk, ip, rule);
    if (depth && (!is_code || (is_caller && rule->ends_no_call)))
        return FALSE;
    if (is_caller)
        walk->extents[depth - 1].end = sp;
    /*
     * A handler returns to the very start of the code that ends the signal, and not after a call.
     */
    walk->ips[depth] = ip + (is_caller && rule->kind == PG_RULE_SIGNAL);
    if (walk->ips[depth] != ip)
        probe_events_name_code(walk->unwinder->processes, walk->process, walk->region, ip + 1);
    walk->extents[depth] = (ProbeExtent){sp, sp};
    walk->stack.depth++;
    return TRUE;
}

/* Takes the frames that the kernel has walked, as long as it used the rules that hold now. */
static gboolean take_walked_frames(Walk *walk)
{
    const ProbeStackRecord *record = walk->capture->stack;
    for (uint32_t i = 0; i < record->state.native_count; i++) {
        const ProbeFrameRecord *frame = &record->frames[record->state.script_count + i];
        ProbeRuleWord due;
        gboolean is_frame = add_frame(walk, frame->native.ip, frame->native.sp, &due.rule);
        if (due.word != frame->native.used.word)
            teach(walk, frame->native.ip, due.rule);
        if (!is_frame || due.word != frame->native.used.word)
            return FALSE;
        walk->unwind.was_interrupted = due.rule.kind == PG_RULE_SIGNAL;
    }
    return TRUE;
}

static bool read_word(void *data, uint64_t address, uint64_t *word)
{
    const Walk *walk = data;
    *word = 0;
    return probe_capture_read(walk->capture, address, word, walk->unwind.word_bytes) ==
           walk->unwind.word_bytes;
}

/*
 * A spare stack does not show who called a leaf that has left the frame pointer alone. That caller
 * becomes a frame at address 0, and the frame pointer leads on.
 */
static gboolean pass_unknown_caller(Walk *walk, PgUnwindRule rule, uint32_t depth)
{
    if (!walk->capture->is_spare || walk->stack.depth != 1 || depth < 3 ||
        rule.kind != PG_RULE_FROM_SP || rule.fp_slot ||
        !pg_unwind_step(&walk->unwind, pg_unwind_frame_pointer_rule(walk->unwind.word_bytes), NULL,
                        0))
        return FALSE;
    walk->ips[walk->stack.depth++] = 0;
    return TRUE;
}

static Pagein__StackEnd unwind_copy(Walk *walk, uint32_t depth)
{
    for (PgUnwind *unwind = &walk->unwind;;) {
        PgUnwindRule rule;
        gboolean is_frame = add_frame(walk, unwind->frame.ip, unwind->frame.sp, &rule);
        teach(walk, unwind->frame.ip, rule);
        if (!is_frame || rule.kind == PG_RULE_NONE)
            return PG_STACK_END(CUT_SHORT);
        if (rule.kind == PG_RULE_OUTERMOST)
            return walk->stack.depth > 1 && !walk->ips[1] ? PG_STACK_END(CUT_SHORT)
                                                          : PG_STACK_END(WHOLE);
        if (walk->stack.depth >= depth)
            return PG_STACK_END(TOO_DEEP);
        if (!pg_unwind_step(unwind, rule, rule.kind == PG_RULE_COMPLEX ? binary_of(walk) : NULL,
                            walk->region->mapping->bias) &&
            !pass_unknown_caller(walk, rule, depth))
            return PG_STACK_END(CUT_SHORT);
    }
}

/* Takes out the frames of the library of --heap, from the frame `first` on. */
static void hide_heap_library(Walk *walk, uint32_t first)
{
    const ProbeProcess *process = walk->process;
    uint32_t kept = MIN(first, walk->stack.depth);
    for (uint32_t i = kept; i < walk->stack.depth; i++) {
        if (walk->ips[i] >= process->heap_code_start && walk->ips[i] < process->heap_code_end)
            continue;
        walk->ips[kept] = walk->ips[i];
        walk->extents[kept++] = walk->extents[i];
    }
    walk->stack.depth = kept;
}

/* The innermost frame of an event's stack is the event's own code, whoever that belongs to. */
static PgStack *unwind(ProbeUnwinder *unwinder, ProbeProcess *process, ProbeCapture *capture,
                       gboolean is_of_event)
{
    const ProbeStackState *state = &capture->stack->state;
    Walk walk;
    walk.unwinder = unwinder;
    walk.process = process;
    walk.capture = capture;
    walk.region = NULL;
    walk.unwind = (PgUnwind){.frame = state->rest,
                             .registers = state->native_count ? NULL : state->registers,
                             .word_bytes = state->is_32_bit ? 4 : 8,
                             .read = read_word,
                             .memory = &walk};
    walk.stack = (PgStack){.ips = walk.ips};
    /* A kernel that learns no rules can be told to copy less, once a stack's top is known. */
    gboolean seeks_top = !unwinder->pupil.rules && !capture->is_spare;
    uint32_t depth = seeks_top && !capture->top ? PG_MAX_STACK_DEPTH : unwinder->depth;
    walk.stack.end =
        take_walked_frames(&walk) ? unwind_copy(&walk, depth) : PG_STACK_END(CUT_SHORT);
    if (walk.stack.depth == 2 && !walk.ips[1])
        walk.stack.depth = 1; /* The frame pointer led nowhere from pass_unknown_caller(). */
    uint64_t top = walk.stack.end == PG_STACK_END(WHOLE) ? walk.unwind.frame.sp : 0;
    if (seeks_top && walk.stack.end != PG_STACK_END(TOO_DEEP) && top != capture->top)
        probe_captures_set_top(unwinder->captures, capture->head->tid, top);
    if (walk.stack.depth > unwinder->depth) {
        walk.stack.depth = unwinder->depth;
        walk.stack.end = PG_STACK_END(TOO_DEEP);
    }
    if (process->heap_code_end)
        hide_heap_library(&walk, is_of_event);
    PgScriptFrame scripts[PROBE_MAX_FRAMES];
    probe_scripts_weave(unwinder->scripts, capture->stack, walk.extents, &walk.stack, scripts);
    return pg_stack_copy(&walk.stack);
}

/* Returns the ticket's stack, or NULL if it was lost. */
static const PgStack *find_stack(ProbeUnwinder *unwinder, ProbeProcess *process, uint32_t tid,
                                 ProbeStackTicket ticket, gboolean is_of_event)
{
    ProbeCapture *capture =
        ticket.key ? probe_captures_find(unwinder->captures, tid, ticket) : NULL;
    if (capture && !capture->unwound) {
        capture->unwound = unwind(unwinder, process, capture, is_of_event);
        g_clear_pointer(&capture->pieces, g_ptr_array_unref);
    }
    unwinder->lost_count +=
        !capture || (capture->is_spare && capture->unwound->end == PG_STACK_END(CUT_SHORT));
    return capture ? capture->unwound : NULL;
}

const PgStack *probe_unwinder_callers(ProbeUnwinder *unwinder, ProbeProcess *process, uint32_t tid,
                                      ProbeStackTicket ticket)
{
    return find_stack(unwinder, process, tid, ticket, FALSE);
}

uint32_t probe_unwinder_stack_of(ProbeUnwinder *unwinder, ProbeProcess *process,
                                 const PgEvent *event, ProbeStackTicket ticket)
{
    const PgStack *stack = find_stack(unwinder, process, event->tid, ticket, TRUE);
    PgStack lost = {.ips = &event->ip, .depth = 1, .end = PG_STACK_END(CUT_SHORT)};
    return pg_stack_ids_get(unwinder->processes->stacks, stack ?: &lost);
}

void probe_unwinder_forget_files(ProbeUnwinder *unwinder)
{
    memset(unwinder->known, 0, sizeof unwinder->known);
    probe_scripts_forget_files(unwinder->scripts);
}

void probe_unwinder_tick(ProbeUnwinder *unwinder)
{
    probe_captures_read(unwinder->captures);
}

void probe_unwinder_say_losses(const ProbeUnwinder *unwinder, const char *advice)
{
    if (unwinder->lost_count)
        pg_say("%" PRIu64 " %s cut short, since the ring of stacks was full; %s",
               unwinder->lost_count, unwinder->lost_count == 1 ? "stack is" : "stacks are", advice);
}
