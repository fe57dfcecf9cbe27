#include "lib/producer/producer.h"

#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "lib/producer/delivery.h"
#include "lib/recording/batch_writer.h"
#include "lib/recording/bounds.h"
#include "lib/recording/bytes.h"
#include "lib/recording/counts.h"
#include "lib/recording/facts.h"

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

struct PgProducer {
    PgBatchWriter *batches;
    PgDelivery *delivery;
    uint64_t last_time_ns;
    uint64_t batch_started_ns;
    uint64_t latency_ns;
    uint64_t shed_event_count; /* the events that were dropped since the last Loss note */
    uint64_t shed_from_ns;
    gboolean shedding;
    gboolean has_shed;
};

static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

uint64_t pg_clock_now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

uint64_t pg_clock_wall_ns(uint64_t time_ns)
{
    return (uint64_t)g_get_real_time() * 1000 - (pg_clock_now_ns() - time_ns);
}

static void deliver_batch(const Pagein__Batch *batch, void *data)
{
    Pagein__Frame frame = PG_FRAME_OF(BATCH, batch, (Pagein__Batch *)batch);
    pg_delivery_add(((PgProducer *)data)->delivery, &frame);
}

PgProducer *pg_producer_new(const Pagein__RunHeader *header, const PgProducerOptions *options,
                            GError **error)
{
    Pagein__RunHeader whole = *header;
    uint8_t id[PG_RUN_ID_BYTES];
    struct utsname system;
    if (getrandom(id, sizeof id, 0) != sizeof id || uname(&system) != 0)
        g_error("the kernel gives no random bytes or no name");
    whole.id = (ProtobufCBinaryData){sizeof id, id};
    whole.producer_version = pg_bytes_of(PAGEIN_VERSION);
    whole.host = pg_bytes_of(system.nodename);
    whole.kernel = pg_bytes_of(system.release);
    whole.architecture = pg_bytes_of(system.machine);
    whole.page_size = sysconf(_SC_PAGESIZE);
    whole.facts = pg_run_facts(header);
    whole.required_facts = whole.facts & PG_FACT(COUNTED);
    Pagein__User user = PAGEIN__USER__INIT;
    user.uid = getuid();
    user.gid = getgid();
    if (pg_run_holds(header, PG_FACT(FILE_USES)))
        whole.user = &user;

    uint64_t now_ns = pg_clock_now_ns();
    if (!whole.start_time_ns)
        whole.start_time_ns = now_ns;
    whole.start_wall_ns = read_clock_ns(CLOCK_REALTIME) - (now_ns - whole.start_time_ns);

    PgDelivery *delivery = pg_delivery_new(&whole, options, error);
    if (!delivery)
        return NULL;
    PgProducer *producer = g_new0(PgProducer, 1);
    producer->delivery = delivery;
    producer->batches = pg_batch_writer_new(deliver_batch, producer);
    producer->last_time_ns = whole.start_time_ns;
    producer->latency_ns =
        NS_PER_MS * (whole.required_facts ? PG_COUNTED_LATENCY_MS : PG_PRODUCER_LATENCY_MS);
    return producer;
}

static void append(PgProducer *producer, PgItem item)
{
    if (pg_batch_writer_is_empty(producer->batches))
        producer->batch_started_ns = pg_clock_now_ns();
    item.time_ns = producer->last_time_ns = MAX(item.time_ns, producer->last_time_ns);
    pg_batch_writer_add(producer->batches, &item);
}

static void stop_shedding(PgProducer *producer)
{
    Pagein__Loss loss = PAGEIN__LOSS__INIT;
    loss.count = producer->shed_event_count;
    loss.from_ns = producer->shed_from_ns;
    loss.cause = pg_bytes_of("the recording host's disk was full");
    append(producer, (PgItem){.kind = PG_KIND(NOTE), .note = &PG_NOTE_OF(LOSS, loss, &loss)});
    producer->shed_event_count = 0;
    producer->shedding = FALSE;
}

void pg_producer_add(PgProducer *producer, const PgItem *item)
{
    /*
     * A choked delivery still gets notes, since they are few and the items after the loss need
     * them.
     */
    if (!pg_delivery_is_choked(producer->delivery)) {
        if (producer->shedding)
            stop_shedding(producer);
    } else if (item->kind != PG_KIND(NOTE)) {
        if (!producer->shedding)
            producer->shed_from_ns = item->time_ns;
        producer->shed_event_count += pg_kind_is_event(item->kind) ? pg_event_count(item) : 0;
        producer->shedding = producer->has_shed = TRUE;
        return;
    }
    append(producer, *item);
}

void pg_producer_add_note(PgProducer *producer, uint32_t space, uint64_t time_ns,
                          const Pagein__Note *note)
{
    PgItem item = {.kind = PG_KIND(NOTE), .space = space, .time_ns = time_ns, .note = note};
    pg_producer_add(producer, &item);
}

void pg_producer_tick(PgProducer *producer)
{
    pg_delivery_tick(producer->delivery);
    if (producer->shedding && !pg_delivery_is_choked(producer->delivery))
        stop_shedding(producer);
    if (pg_clock_now_ns() - producer->batch_started_ns >= producer->latency_ns)
        pg_producer_flush(producer);
}

void pg_producer_flush(PgProducer *producer)
{
    pg_batch_writer_flush(producer->batches);
}

gboolean pg_producer_finish(PgProducer *producer)
{
    if (producer->shedding)
        stop_shedding(producer);
    pg_producer_flush(producer);
    Pagein__RunEnd end = pg_batch_writer_end(producer->batches);
    end.time_ns = pg_clock_now_ns();
    Pagein__Frame frame = PG_FRAME_OF(END, end, &end);
    pg_delivery_add(producer->delivery, &frame);

    gboolean complete = pg_delivery_finish(producer->delivery) && !producer->has_shed;
    pg_batch_writer_free(producer->batches);
    g_free(producer);
    return complete;
}
