/* Where the probe's items go, the time that they get, and the count of what was lost. */
#pragma once

#include "lib/producer/producer.h"
#include "lib/producer/writer/note_writer.h"

typedef struct {
    PgProducer *producer;
    PgNoteWriter notes;
    struct ProbeFiles *files; /* This gives an id to each file that a note mentions. */
    uint64_t time_ns;         /* the time of the kernel's record that is being handled */
    uint64_t huge_zero_frame; /* It is 0 until a process is seen to map the huge page of zeroes. */
    uint64_t lost_count;
    char *counted_cause; /* the cause of the first loss that has a count */
    uint64_t uncounted_loss_count;
    char *uncounted_cause; /* the cause of the first loss that has no count */
} ProbeOutput;

/* Prepares `output`, which must be all zeroes and must not move afterwards. Borrows `producer`. */
void probe_output_init(ProbeOutput *output, PgProducer *producer);

/* Notes the loss of events that nobody can count, and copies `cause`. */
void probe_output_loss(ProbeOutput *output, const char *cause);

/* Notes that `count` events have been lost since `from_ns`, and copies `cause`. */
void probe_output_counted_loss(ProbeOutput *output, uint64_t count, const char *cause,
                               uint64_t from_ns);

/* Tells the user what was lost, if anything was. */
void probe_output_say_losses(const ProbeOutput *output);

void probe_output_clear(ProbeOutput *output);
