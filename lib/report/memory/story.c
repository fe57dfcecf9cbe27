#include "lib/report/memory/story.h"

#include <inttypes.h>

#include "lib/analysis/memory/blame.h"
#include "lib/base/compare.h"
#include "lib/report/sheet.h"

#define NAMED_OWNERS 3
#define NAMED_CALLERS 3
#define MAX_NAME_CHARACTERS 60
#define LEAST_BYTES (UINT64_C(256) << 10)
#define LEAST_FRACTION 50

typedef struct {
    const PgMemoryAnswer *answer;
    const PgModel *model;
    const PgCensus *census;
    GArray *sentences;
} Story;

#define SAY(story, kind, ...) say(story, PG_PROSE_##kind, PG_PHRASE(__VA_ARGS__))
#define SAY_TEXT(story, kind, text) say(story, PG_PROSE_##kind, pg_text(text))

static void say(const Story *story, PgProse kind, PgValue value)
{
    g_array_append_val(story->sentences, ((PgSentence){kind, pg_value_text(value)}));
}

static gboolean holds(const Story *story, PgFacts facts)
{
    return pg_run_holds(story->model->header, facts);
}

static gboolean matters(const PgCensus *census, uint64_t size_bytes)
{
    return size_bytes >= MAX(LEAST_BYTES, census->bytes[PG_AMOUNT_RESIDENT] / LEAST_FRACTION);
}

gboolean pg_amount_matters(const PgCensus *census, PgAmount amount)
{
    return census->knows[amount] && matters(census, census->bytes[amount]);
}

const char *pg_owner_kind_words(PgOwnerKind kind)
{
    static const char *const words[] = {"allocated", "faulted", "freed",
                                        "file",      "earlier", "unknown"};
    return words[kind];
}

/* The name of a C++ function template begins with its return type, which says little. */
static const char *skip_return_type(const char *name)
{
    const char *function = name, *end = name;
    for (int depth = 0; *end && (depth || *end != '('); end++) {
        depth += (*end == '<') - (*end == '>');
        function = !depth && *end == ' ' ? end + 1 : function;
    }
    return *end && end > name && end[-1] == '>' && g_ascii_isalpha(*function) ? function : name;
}

/* Returns a new, printable copy of a name. It is short enough for a sentence. */
static char *shorten(const char *name)
{
    g_autofree char *printable = pg_value_text(pg_text(name));
    gboolean is_long = g_utf8_strlen(printable, -1) > MAX_NAME_CHARACTERS;
    return pg_text_shorten(is_long ? skip_return_type(printable) : printable, MAX_NAME_CHARACTERS);
}

char *pg_owner_callers(const PgMemoryOwner *owner)
{
    if (!owner->depth)
        return NULL;
    GString *text = g_string_new(NULL);
    const PgStackFrame *last = owner->place;
    const PgStackFrame *inliner = last->inlined_in;
    for (uint32_t i = owner->place_index + 1, count = 0;
         (inliner || i < owner->depth) && count < NAMED_CALLERS;) {
        const PgStackFrame *frame = inliner ?: owner->frames[i++];
        inliner = inliner ? inliner->inlined_in : NULL;
        if (frame->kind != last->kind || !frame->function || pg_blame_is_plumbing(frame) ||
            frame->function == last->function || g_str_equal(frame->function, "_start"))
            continue;
        g_autofree char *name = shorten(frame->label);
        g_string_append_printf(text, "%s%s", count++ ? ", " : "", name);
        last = frame;
    }
    return g_string_free(text, text->len == 0);
}

/* Returns a new phrase that names an owner within a sentence. */
static char *name_owner(const PgCensus *census, const PgMemoryOwner *owner)
{
    g_autofree char *label = shorten(owner->label);
    gboolean names_program = owner->program && g_strcmp0(owner->program, census->program) != 0;
    return pg_value_text(
        PG_PHRASE("{}{}{}", pg_text(pg_owner_prefix(owner)), pg_text(label),
                  pg_if(names_program, PG_PHRASE(" in {}", pg_text(owner->program)))));
}

/* Returns a new sentence on who has most of an amount, with a space before it. It may be empty. */
static char *name_main_owner(const PgCensus *census, PgAmount amount)
{
    g_autoptr(GArray) groups = pg_census_groups(census, amount);
    /* Freed memory has a sentence of its own, and is cold as a matter of course. */
    guint first = 0;
    while (first < groups->len && amount == PG_AMOUNT_COLD &&
           g_array_index(groups, PgOwned, first).owner->kind == PG_OWNER_FREED)
        first++;
    if (first == groups->len ||
        !matters(census, g_array_index(groups, PgOwned, first).bytes[amount]))
        return g_strdup("");
    const PgOwned *main = &g_array_index(groups, PgOwned, first);
    g_autofree char *name = name_owner(census, main->owner);
    return pg_value_text(
        main->bytes[amount] > census->bytes[amount] / 10 * 9
            ? PG_PHRASE(" Nearly all of it belongs to {}.", pg_text(name))
            : PG_PHRASE(first ? " Apart from freed memory, the largest part, {}, belongs to {}."
                              : " The largest part, {}, belongs to {}.",
                        pg_size(main->bytes[amount]), pg_text(name)));
}

static void say_resident(const Story *story)
{
    const PgMemoryAnswer *answer = story->answer;
    const PgCensus *census = story->census;
    guint other_count = census->process_count - census->program_count;
    PgValue name = pg_text(census->program);
    PgValue who = !census->program ? pg_text("The processes")
                  : other_count    ? PG_PHRASE("{} and {}", name,
                                               pg_count_of(census->process_count - 1, "other process"))
                  : census->program_count > 1
                      ? PG_PHRASE("The {} processes of {}", pg_count(census->program_count), name)
                      : name;
    PgValue now = pg_size(census->bytes[PG_AMOUNT_RESIDENT]);
    PgValue peak = PG_PHRASE("The peak was {}, at {}", pg_size(answer->peak.resident_bytes),
                             pg_moment(story->model, answer->peak.time_ns));
    PgValue end = pg_size(answer->end.resident_bytes);
    PgValue shared = pg_if(pg_amount_matters(census, PG_AMOUNT_SHARED),
                           PG_PHRASE(" They shared {} of it, which counts once.",
                                     pg_size(census->bytes[PG_AMOUNT_SHARED])));
    PgValue swapped =
        pg_if(census->bytes[PG_AMOUNT_SWAPPED],
              PG_PHRASE(" Another {} was in swap.", pg_size(census->bytes[PG_AMOUNT_SWAPPED])));
    if (census->process_count == 1)
        shared.text = " It shared {} of that with other processes.";
    if (answer->at == PG_AT_PEAK)
        SAY(story, ANSWER,
            "{} had {} resident at the peak, at {}.{}{} At the end, {} was resident.", who, now,
            pg_moment(story->model, census->time_ns), shared, swapped, end);
    else if (answer->at == PG_AT_END)
        SAY(story, ANSWER, "{} had {} resident at the end.{}{} {}.", who, now, shared, swapped,
            peak);
    else
        SAY(story, ANSWER, "{} had {} resident at {}.{}{} {}, and the end had {}.", who, now,
            pg_moment(story->model, census->time_ns), shared, swapped, peak, end);
}

static void say_kill(const Story *story)
{
    const PgLatestKill *kill = &story->answer->kill;
    const PgProcess *victim = kill->space ? pg_model_process(story->model, kill->space) : NULL;
    if (victim)
        SAY(story, ANSWER,
            "The kernel killed {} at {}, {}, so the run does not show how much it would have "
            "needed.",
            pg_text(pg_process_title(victim)), pg_moment(story->model, kill->time_ns),
            kill->limit_bytes
                ? PG_PHRASE("when a cgroup had reached its limit of {}", pg_size(kill->limit_bytes))
                : pg_text("for want of memory"));
}

static int compare_resident(const void *left, const void *right)
{
    return PG_COMPARE(((const PgOwned *)right)->bytes[PG_AMOUNT_RESIDENT],
                      ((const PgOwned *)left)->bytes[PG_AMOUNT_RESIDENT]);
}

/*
 * One place may have allocated some pages and only faulted on others. A sentence gives both groups
 * the same name, so this moves the resident bytes of the smaller one to the larger.
 */
static void join_namesakes(GArray *groups)
{
    PgOwned *rows = (PgOwned *)groups->data;
    for (guint i = 0; i < MIN(groups->len, 2 * NAMED_OWNERS); i++) {
        for (guint other = i + 1; other < groups->len; other++) {
            const PgMemoryOwner *a = rows[i].owner, *b = rows[other].owner;
            if (a->kind == b->kind || MAX(a->kind, b->kind) > PG_OWNER_FAULT ||
                !g_str_equal(a->label, b->label) || g_strcmp0(a->program, b->program) != 0)
                continue;
            rows[i].bytes[PG_AMOUNT_RESIDENT] += rows[other].bytes[PG_AMOUNT_RESIDENT];
            rows[other].bytes[PG_AMOUNT_RESIDENT] = 0;
        }
    }
    g_array_sort(groups, compare_resident);
}

static void say_owners(const Story *story)
{
    const PgCensus *census = story->census;
    g_autoptr(GArray) groups = pg_census_groups(census, PG_AMOUNT_RESIDENT);
    join_namesakes(groups);
    guint count = MIN(groups->len, 1);
    while (count < MIN(groups->len, NAMED_OWNERS) &&
           matters(census, g_array_index(groups, PgOwned, count).bytes[PG_AMOUNT_RESIDENT]))
        count++;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        const PgOwned *row = &g_array_index(groups, PgOwned, i);
        g_autofree char *name = name_owner(census, row->owner);
        uint64_t size_bytes = row->bytes[PG_AMOUNT_RESIDENT];
        pg_value_append(
            list,
            (PgValue[]){PG_PHRASE("{}{} with {} ({})",
                                  pg_text(!i              ? ""
                                          : i + 1 < count ? ", "
                                          : count > 2     ? ", and "
                                                          : " and "),
                                  pg_text(name), pg_size(size_bytes),
                                  pg_share(size_bytes, census->bytes[PG_AMOUNT_RESIDENT]))},
            TRUE);
    }
    if (count)
        SAY(story, ANSWER, "The largest {} {}.", pg_text(count > 1 ? "owners are" : "owner is"),
            pg_text(list->str));
}

/* Tells whether the largest freed owner is a line of Python, whose objects CPython allocates. */
static gboolean has_freed_objects(const PgCensus *census)
{
    g_autoptr(GArray) groups = pg_census_groups(census, PG_AMOUNT_FREED);
    const PgStackFrame *place = groups->len ? g_array_index(groups, PgOwned, 0).owner->place : NULL;
    return place && place->kind == PG_STACK_FRAME_SCRIPT;
}

static const char *advise_allocator(const PgCensus *census)
{
    if (has_freed_objects(census))
        return "CPython gives back an arena of 1 MiB only once no object in it survives.";
    static const struct {
        const char *name;
        const char *advice;
    } allocators[] = {
        {"jemalloc", "MALLOC_CONF=background_thread:true,dirty_decay_ms:1000 has jemalloc give it "
                     "back sooner."},
        {"tcmalloc", "A call of MallocExtension_ReleaseFreeMemory(), or a higher "
                     "TCMALLOC_RELEASE_RATE, gives it back."},
        {"mimalloc", "A call of mi_collect(true) gives it back."},
        {"glibc", "A call of malloc_trim(0) gives it back."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++)
        if (strstr(census->allocator, allocators[i].name))
            return allocators[i].advice;
    return "Only the allocator can give it back.";
}

/* Returns a new option that chooses a time, which it rounds down to a whole millisecond. */
static char *option_for(const Story *story, uint64_t time_ns)
{
    uint64_t since_ns = time_ns - MIN(story->model->header->start_time_ns, time_ns);
    return g_strdup_printf("--at %" PRIu64 "ms", since_ns / 1000000);
}

static void say_waste(const Story *story, const PgCensus *census, PgValue when)
{
    uint64_t teardown_ns = census == story->census ? story->answer->teardown_ns : 0;
    g_autofree char *before = teardown_ns ? option_for(story, teardown_ns + 999999) : NULL;
    if (pg_amount_matters(census, PG_AMOUNT_FREED) && before)
        SAY(story, POINT,
            "{} had only just been freed, near the run's end. To see who had it, look a little "
            "earlier ({}).",
            pg_size(census->bytes[PG_AMOUNT_FREED]), pg_text(before));
    else if (pg_amount_matters(census, PG_AMOUNT_FREED))
        SAY(story, POINT, "{}{} had been freed, but the allocator kept it. {}", when,
            pg_size(census->bytes[PG_AMOUNT_FREED]), pg_text(advise_allocator(census)));
    if (!pg_amount_matters(census, PG_AMOUNT_PINNED))
        return;
    g_autofree char *main = name_main_owner(census, PG_AMOUNT_PINNED);
    SAY(story, POINT,
        "{}{} was pinned by only {} of surviving blocks.{} To get the rest back, allocate those "
        "apart from short-lived blocks, or copy them once those are freed.",
        when, pg_size(census->bytes[PG_AMOUNT_PINNED]), pg_size(census->bytes[PG_AMOUNT_SURVIVING]),
        pg_text(main));
}

static void say_cold(const Story *story)
{
    const PgCensus *census = story->census;
    if (!pg_amount_matters(census, PG_AMOUNT_COLD))
        return;
    uint64_t file_bytes = 0;
    for (guint i = 0; i < census->rows->len; i++) {
        const PgOwned *row = &g_array_index(census->rows, PgOwned, i);
        file_bytes += row->owner->kind == PG_OWNER_FILE ? row->bytes[PG_AMOUNT_COLD] : 0;
    }
    g_autofree char *main = name_main_owner(census, PG_AMOUNT_COLD);
    SAY(story, POINT, "{} had not been accessed for {}.{} {}",
        pg_size(census->bytes[PG_AMOUNT_COLD]), pg_time(census->idle_ns), pg_text(main),
        pg_text(file_bytes > census->bytes[PG_AMOUNT_COLD] / 2
                    ? "Most of it is pages of files, which the kernel drops by itself when memory "
                      "is short."
                    : "Free it sooner, or let swap or zswap take it."));
}

static void say_copies(const Story *story)
{
    const PgCensus *census = story->census;
    if (!pg_amount_matters(census, PG_AMOUNT_COPIED))
        return;
    g_autofree char *main = name_main_owner(census, PG_AMOUNT_COPIED);
    SAY(story, POINT, "Writes after a fork copied {} {}.{}",
        pg_size(census->bytes[PG_AMOUNT_COPIED]),
        pg_text(story->answer->at == PG_AT_CHOSEN ? "up to then" : "in all"), pg_text(main));
}

static void say_gains(const Story *story)
{
    const PgCensus *waste = story->answer->waste;
    say_waste(story, story->census, pg_text(NULL));
    say_cold(story);
    say_copies(story);
    if (!waste ||
        !(pg_amount_matters(waste, PG_AMOUNT_FREED) || pg_amount_matters(waste, PG_AMOUNT_PINNED)))
        return;
    g_autofree char *option = option_for(story, waste->time_ns);
    say_waste(story, waste, PG_PHRASE("At another time ({}), ", pg_text(option)));
}

static void say_bill(const Story *story)
{
    const PgBill *bill = story->answer->bill;
    if (!bill)
        return;
    const uint64_t *parts = bill->parts;
    uint64_t rest_bytes = MAX(bill->current_bytes, bill->explained_bytes) -
                          MIN(bill->current_bytes, bill->explained_bytes);
    SAY(story, ANSWER,
        "The cgroup {} was charged {} at {}{}: {} for its processes, {} for the page cache, {} for "
        "shared memory and {} for the kernel. {}",
        pg_text(bill->cgroup), pg_size(bill->current_bytes), pg_moment(story->model, bill->time_ns),
        pg_text(story->answer->at == PG_AT_PEAK ? ", in the highest of the probe's readings" : ""),
        pg_size(parts[PG_BILL_PROCESSES]),
        pg_size(parts[PG_BILL_MAPPED_FILES] + parts[PG_BILL_CACHED_FILES] +
                parts[PG_BILL_SWAP_CACHE]),
        pg_size(parts[PG_BILL_SHARED_MEMORY]),
        pg_size(parts[PG_BILL_PAGE_TABLES] + parts[PG_BILL_KERNEL] + parts[PG_BILL_SOCKETS]),
        PG_PHRASE(bill->explained_bytes > bill->current_bytes
                      ? "Together those are {} more than that."
                      : "That leaves {} unexplained.",
                  pg_size(rest_bytes)));
}

static gboolean has_swap(const PgModel *model)
{
    for (int device = 0; device < PG_MAX_SWAP_DEVICES; device++)
        if (model->memory.swap[device].path)
            return TRUE;
    return FALSE;
}

static void say_limit(const Story *story)
{
    const PgCurve *curve = story->answer->curve;
    if (!pg_curve_predicts(curve))
        return;
    uint64_t floor_bytes = pg_curve_floor_bytes(curve, PG_WITH_SWAP);
    uint64_t bare_bytes = pg_curve_floor_bytes(curve, PG_WITHOUT_SWAP);
    g_autofree char *limit =
        g_strdup_printf("%" PRIu64 "M", pg_curve_advise_bytes(floor_bytes) >> 20);
    g_autofree char *bare_limit =
        g_strdup_printf("%" PRIu64 "M", pg_curve_advise_bytes(bare_bytes) >> 20);
    uint64_t cut_ns = story->model->restored_time_ns;
    PgValue since = pg_if(cut_ns, PG_PHRASE(" from {} on", pg_moment(story->model, cut_ns)));
    if (pg_curve_advise_bytes(bare_bytes) <= pg_curve_advise_bytes(floor_bytes))
        SAY(story, ANSWER,
            "It runs well in {}{}, and below that, refaults climb. With or without swap, set "
            "memory.max to {}, which leaves some room.",
            pg_size(floor_bytes), since, pg_text(limit));
    else
        SAY(story, ANSWER,
            "With swap it runs well in {}{}, and below that, refaults climb: set memory.max to {}, "
            "which leaves some room. Without swap{} it needs {}: set {}.",
            pg_size(floor_bytes), since, pg_text(limit),
            pg_text(has_swap(story->model) ? "" : ", as on the recorded machine,"),
            pg_size(bare_bytes), pg_text(bare_limit));
}

static void remark_on_samples(const Story *story)
{
    const PgCensus *census = story->census;
    const PgCurve *curve = story->answer->curve;
    uint64_t interval_ns = story->model->header->sample_interval_ns;
    if (!holds(story, PG_FACT(SAMPLES))) {
        SAY_TEXT(story, REMARK,
                 "To see which pages are cold, and which limit to set, record with --interval 1s.");
        return;
    }
    if (!census->knows[PG_AMOUNT_COLD] &&
        census->time_ns - story->model->header->start_time_ns > census->idle_ns + 2 * interval_ns)
        SAY_TEXT(
            story, REMARK,
            "Which pages were cold is not known, since most of them could not be sampled then.");
    else if (!census->knows[PG_AMOUNT_COLD])
        SAY(story, REMARK,
            "Which pages were cold is not known, since they had not been sampled for {} by then; "
            "give a later --at or a shorter --idle.",
            pg_time(census->idle_ns));
    else if (census->idle_ns < interval_ns)
        SAY(story, REMARK,
            "Samples were {} apart, so a page is cold only once it has been idle for that long.",
            pg_time(interval_ns));
    if (census->knows[PG_AMOUNT_COLD] && pg_amount_matters(census, PG_AMOUNT_UNSAMPLED))
        SAY(story, REMARK,
            "The probe could not tell whether {} had been accessed, so none of that counts as "
            "cold.",
            pg_size(census->bytes[PG_AMOUNT_UNSAMPLED]));
    if (curve && !pg_curve_predicts(curve))
        SAY(story, REMARK, "A limit cannot be predicted from {}; {}.",
            curve->round_count < PG_MIN_CURVE_ROUNDS
                ? PG_PHRASE("{} of usable samples", pg_count_of(curve->round_count, "round"))
                : pg_text("so few pages"),
            pg_text(curve->round_count < PG_MIN_CURVE_ROUNDS
                        ? "record for longer, or with a shorter --interval"
                        : "nearly all are of a kind that cannot be sampled"));
    if (!pg_curve_predicts(curve))
        return;
    uint64_t once_bytes =
        pg_curve_refaults(curve, PG_WITH_SWAP, pg_curve_floor_bytes(curve, PG_WITH_SWAP)) *
        curve->page_bytes;
    if (once_bytes > curve->peak_bytes / 10)
        SAY(story, REMARK,
            "Even at the floor, about {} would be read back in passing, as at the end of start-up.",
            pg_size(once_bytes));
    if (matters(census, curve->locked_bytes))
        SAY(story, REMARK, "The limit includes {} that is locked, which no swap can take.",
            pg_size(MIN(curve->locked_bytes, curve->peak_bytes)));
    if (curve->unsampled_count > curve->sampled_count / 2)
        SAY(story, REMARK,
            "The limit may be higher than need be, since {} of the pages could not be sampled, and "
            "count as accessed.",
            pg_share(curve->unsampled_count, curve->unsampled_count + curve->sampled_count));
    else if (curve->missed_count > curve->sampled_count / 2)
        SAY(story, REMARK,
            "The limit may be too low, since {} of the samples failed, as they do while the kernel "
            "is reclaiming a process's pages.",
            pg_share(curve->missed_count,
                     curve->missed_count + curve->unsampled_count + curve->sampled_count));
    if (matters(census, curve->swapped_in_bytes))
        SAY(story, REMARK,
            "The limit may be too low, since the run was short of memory itself, and {} came back "
            "from swap; record it with more room.",
            pg_size(curve->swapped_in_bytes));
    const PgBill *bill = story->answer->bill;
    if (bill &&
        matters(census, bill->parts[PG_BILL_CACHED_FILES] + bill->parts[PG_BILL_SHARED_MEMORY]))
        SAY_TEXT(story, REMARK,
                 "The limit is for the pages that processes map. Add the tmpfs files, and as much "
                 "of the page cache as they read again and again.");
}

static void remark_on_gaps(const Story *story)
{
    const PgCensus *census = story->census;
    if (story->model->restored_time_ns)
        SAY(story, REMARK,
            "The run before {} is left out, so the peak, the copies and any limit are those of the "
            "time since. The whole run may have needed more.",
            pg_moment(story->model, story->model->restored_time_ns));
    if (matters(census, census->bytes_by_kind[PG_OWNER_MAPPING]))
        SAY(story, REMARK,
            "{} was resident before the recording began, so its mappings stand for its owners.",
            pg_size(census->bytes_by_kind[PG_OWNER_MAPPING]));
    if (!holds(story, PG_FACT(STACKS)) && matters(census, census->bytes_by_kind[PG_OWNER_FAULT]))
        SAY_TEXT(story, REMARK,
                 "The run has no stacks, so each owner is only the function that faulted. Record "
                 "with --stacks 64 to see who called it.");
    if (matters(census, census->unseen_bytes))
        SAY(story, REMARK,
            "Samples show another {} to be resident, which no event accounts for, and which is "
            "left out.",
            pg_size(census->unseen_bytes));
    if (!holds(story, PG_FACT(POPULATED) | PG_FACT(POPULATE_CALLS)))
        SAY_TEXT(story, REMARK,
                 "The run does not show the pages that mlock or MAP_POPULATE mapped, so those are "
                 "left out.");
    remark_on_samples(story);
    if (census->unfollowed)
        SAY(story, REMARK,
            "The allocations of {}{} could not be followed, since {}, so the code that faulted "
            "owns the pages.",
            pg_text(census->unfollowed),
            pg_if(census->unfollowed_count > 1,
                  PG_PHRASE(" and {}", pg_count_of(census->unfollowed_count - 1, "other process"))),
            pg_text(census->obstacle));
    else if (!holds(story, PG_FACT(HEAP)) && !story->model->events_by_kind[PG_KIND(RESIDENT)])
        SAY_TEXT(story, REMARK,
                 "To see what is freed but kept, or pinned by a few blocks, record with --heap.");
    if (matters(census, census->library_bytes))
        SAY(story, REMARK, "The library of --heap took another {}, which is left out.",
            pg_size(census->library_bytes));
}

static void clear_sentence(void *sentence)
{
    g_free(((PgSentence *)sentence)->text);
}

GArray *pg_memory_story(const PgMemoryAnswer *answer)
{
    Story story = {answer, answer->model, answer->census,
                   g_array_new(FALSE, FALSE, sizeof(PgSentence))};
    g_array_set_clear_func(story.sentences, clear_sentence);
    if (!answer->peak.resident_bytes && !answer->bill) {
        SAY_TEXT(&story, ANSWER,
                 "No page of the chosen processes was resident in the chosen time.");
        return story.sentences;
    }
    say_resident(&story);
    say_kill(&story);
    say_owners(&story);
    say_gains(&story);
    say_bill(&story);
    say_limit(&story);
    remark_on_gaps(&story);
    return story.sentences;
}
