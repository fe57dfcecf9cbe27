#include "output.h"

#include "stream/bytes.h"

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
    probe_output_note(output, 0, PG_NOTE_OF(LOSS, loss, &loss));
}
