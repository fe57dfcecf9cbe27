#include "output.h"

#include <inttypes.h>

#include "stream/bytes.h"
#include "stream/error.h"

void probe_output_note(ProbeOutput *output, uint32_t space, Pagein__Note note)
{
    pg_producer_add_note(output->producer, space, output->time_ns, &note);
}

void probe_output_loss(ProbeOutput *output, uint64_t count, const char *cause)
{
    Pagein__Loss loss = PAGEIN__LOSS__INIT;
    loss.count = count;
    loss.cause = pg_bytes_of(cause);
    output->lost_count += count;
    output->uncounted_loss_count += count == 0;
    char **first_cause = count ? &output->counted_cause : &output->uncounted_cause;
    if (!*first_cause)
        *first_cause = g_strdup(cause);
    probe_output_note(output, 0, PG_NOTE_OF(LOSS, loss, &loss));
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
