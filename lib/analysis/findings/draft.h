/* What the parts of the analysis use to write their findings. */
#pragma once

#include "lib/analysis/findings/inquiry.h"

/* A finding begins with its cause, if that came at most this long before the first harm. */
#define PG_MAX_LEAD_NS (15 * PG_SECOND_NS)

/* Stalls matter if they take this share of the time in which they go on. */
#define PG_MIN_STALL_INTENSITY 0.10

typedef struct {
    const PgInquiry *inquiry;
    PgFindings *findings;
    uint64_t begin_ns; /* The filter takes the run between these two times. */
    uint64_t end_ns;
    uint64_t explained_ns[PG_WAIT_CLASS_COUNT];
} PgDraft;

/*
 * Tells whether an account is worth a finding. Its waits must be long enough to matter in this run,
 * and must have taken at least `min_intensity` of the time while they went on.
 */
gboolean pg_draft_matters(const PgDraft *draft, const PgAccount *account, double min_intensity);

/* Adds a finding that has no victims and no sentences yet. The span is cut to fit the draft's. */
PgFinding *pg_draft_begin(PgDraft *draft, PgFindingKind kind, uint64_t from_ns, uint64_t until_ns);

/* Adds a finding whose victims and cost are those of an account, which is then explained. */
PgFinding *pg_draft_from_account(PgDraft *draft, PgFindingKind kind, const PgAccount *account,
                                 uint64_t from_ns, uint64_t until_ns);

void pg_draft_add_victim(PgDraft *draft, PgFinding *finding, const PgActor *actor,
                         const char *cgroup, uint64_t waited_ns);

/* Names the culprit, and copies its strings. An empty string is not known. */
void pg_draft_accuse(PgDraft *draft, PgFinding *finding, PgCulprit culprit);

/* Adds the spaces of a party's processes that lived during the finding to those of the finding. */
void pg_draft_involve(PgDraft *draft, PgFinding *finding, const PgParty *party);

/* The functions below return strings that the findings own. */

G_GNUC_PRINTF(2, 3) const char *pg_say_that(PgDraft *draft, const char *format, ...);
const char *pg_say_size(PgDraft *draft, uint64_t size_bytes);
const char *pg_say_time(PgDraft *draft, uint64_t time_ns);
const char *pg_say_share(PgDraft *draft, double share);

/* Returns a phrase such as "1 page" or "1,024 pages". */
const char *pg_say_count(PgDraft *draft, uint64_t count, const char *noun);

/* Returns a time of the run, counted from its start, such as "74 s". */
const char *pg_say_moment(PgDraft *draft, uint64_t time_ns);

/* Returns the opening of a finding's text, such as "From 74 s to 110 s". */
const char *pg_say_span(PgDraft *draft, const PgFinding *finding);

/* Returns the names of the main victims, such as "sqlite3 and python3", and sets `are_many`. */
const char *pg_say_victims(PgDraft *draft, const PgFinding *finding, gboolean *are_many);

/* Returns "pid 12", or "3 processes" if there are several. */
const char *pg_say_who(PgDraft *draft, uint32_t pid, guint process_count);

/* Returns a phrase such as "md5sum (cgroup /batch)". */
const char *pg_say_party(PgDraft *draft, const PgParty *party);

/* Adds a sentence to a finding's evidence. */
#define PG_EVIDENCE(draft, finding, ...)                                                           \
    g_ptr_array_add((finding)->evidence, (char *)pg_say_that(draft, __VA_ARGS__))

/* Adds the evidence of who waited how long, if several did. */
void pg_draft_list_victims(PgDraft *draft, PgFinding *finding);

/* Adds that, and the number and the longest of the stalls in an account. */
void pg_draft_list_stalls(PgDraft *draft, PgFinding *finding, const PgAccount *account);

/* Adds the kernel's own figure of pressure during the finding. `cgroup` is "" for the machine. */
void pg_draft_cite_pressure(PgDraft *draft, PgFinding *finding, const char *cgroup);

/* Returns what stands before one of `count` members of a list: nothing, a comma or "and". */
const char *pg_say_separator(guint index, guint count);
