#include "probe/track/output.h"

#include <inttypes.h>

#include "lib/base/error.h"

static void add_item(void *output, const PgItem *item)
{
    pg_producer_add(((ProbeOutput *)output)->producer, item);
}

void probe_output_init(ProbeOutput *output, PgProducer *producer)
{
    output->producer = producer;
    output->notes = (PgNoteWriter){.add = add_item, .data = output, .time_ns = &output->time_ns};
}

void probe_output_loss(ProbeOutput *output, const char *cause)
{
    probe_output_counted_loss(output, 0, cause, 0);
}

void probe_output_counted_loss(ProbeOutput *output, uint64_t count, const char *cause,
                               uint64_t from_ns)
{
    output->lost_count += count;
    output->uncounted_loss_count += count == 0;
    char **first_cause = count ? &output->counted_cause : &output->uncounted_cause;
    if (!*first_cause)
        *first_cause = g_strdup(cause);
    pg_write_loss(&output->notes, 0, count, cause, from_ns);
}

void probe_output_say_losses(const ProbeOutput *output)
{
    if (output->lost_count)
        pg_say("%" PRIu64 " events were lost, and the recording says where: %s", output->lost_count,
               output->counted_cause);
    if (output->uncounted_loss_count == 1)
        pg_say("the recording is incomplete: %s", output->uncounted_cause);
    else if (output->uncounted_loss_count)
        pg_say("the recording is incomplete in %" PRIu64 " places; the first: %s",
               output->uncounted_loss_count, output->uncounted_cause);
}

void probe_output_clear(ProbeOutput *output)
{
    g_clear_pointer(&output->counted_cause, g_free);
    g_clear_pointer(&output->uncounted_cause, g_free);
}
