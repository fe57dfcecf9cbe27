/* Where items go, and the time that they get. */
#pragma once

#include "lib/producer/producer.h"
#include "lib/producer/writer/note_writer.h"

typedef struct {
    PgProducer *producer;
    PgNoteWriter notes;
    struct ProbeFiles *files; /* It gives the files of the notes their ids. */
    uint64_t time_ns;         /* of the kernel's record that is being handled */
    uint64_t lost_count;
    char *counted_cause; /* of the first loss that has a count */
    uint64_t uncounted_loss_count;
    char *uncounted_cause; /* of the first loss that has none */
} ProbeOutput;

/* `output` must be all zeroes, and stay where it is. */
void probe_output_init(ProbeOutput *output, PgProducer *producer);

/* `count` is 0 if nobody can know it. */
void probe_output_loss(ProbeOutput *output, uint64_t count, const char *cause);

/* Tells the user what was lost, if anything was. */
void probe_output_say_losses(const ProbeOutput *output);

void probe_output_clear(ProbeOutput *output);
