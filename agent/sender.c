/*
 * pagein-sender: reads the rings of a tree of traced processes, merges them by time, and delivers
 * them as one run. The tool starts it, and it exits when the last process is gone.
 */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/sender/detach.h"
#include "agent/sender/process.h"
#include "agent/sender/records.h"
#include "lib/base/error.h"

/* The tool wakes the sender only when its ring is filling, so this bounds a record's wait. */
#define POLL_MS 20

typedef struct {
    const SenderOptions *options;
    Run *run;
    GPtrArray *processes;
    const Process *first; /* the run's first process, or NULL once it is gone */
    GArray *inherited;    /* the program's descriptors, held until the outputs are open */
} Sender;

static Process *process_at(const Sender *sender, guint index)
{
    return g_ptr_array_index(sender->processes, index);
}

static void receive(Sender *sender, int timeout_ms)
{
    guint count = sender->processes->len;
    g_autofree struct pollfd *sockets = g_new(struct pollfd, count);
    for (guint i = 0; i < count; i++)
        sockets[i] = (struct pollfd){process_at(sender, i)->channel->socket, POLLIN, 0};
    poll(sockets, count, timeout_ms);
    for (guint i = 0; i < count; i++)
        if (sockets[i].revents)
            channel_receive(process_at(sender, i)->channel);
}

/*
 * Returns the process that has the oldest record, or NULL if no record is as old as `*until_ns`.
 * Lowers `*until_ns` to the time of the oldest record of any other process.
 */
static Process *find_oldest(const Sender *sender, uint64_t *until_ns)
{
    Process *oldest = NULL;
    uint64_t oldest_ns = *until_ns;
    for (guint i = 0; i < sender->processes->len; i++) {
        Process *process = process_at(sender, i);
        const RingRecord *record = channel_peek(process->channel);
        if (!record)
            continue;
        if (record->time_ns <= oldest_ns) {
            *until_ns = oldest_ns;
            oldest_ns = record->time_ns;
            oldest = process;
        } else {
            *until_ns = MIN(*until_ns, record->time_ns);
        }
    }
    return oldest;
}

/*
 * Takes the records up to now, oldest first. Newer ones wait, since another process may be about
 * to publish an older one.
 */
static gboolean merge(Sender *sender, GError **error)
{
    const uint64_t now_ns = pg_clock_now_ns();
    for (;;) {
        uint64_t until_ns = now_ns;
        Process *process = find_oldest(sender, &until_ns);
        if (!process)
            return TRUE;
        guint process_count = sender->processes->len;
        const RingRecord *next;
        do {
            if (!records_take_next(process, sender->processes, error))
                return FALSE;
            next = channel_peek(process->channel);
        } while (next && next->time_ns <= until_ns && sender->processes->len == process_count);
    }
}

static gboolean has_said_all(Process *process)
{
    const Channel *channel = process->channel;
    return (channel->gone || (channel->waiting && process->ended)) &&
           !channel_peek(process->channel);
}

/*
 * Frees the processes that are done, and answers those that wait. The run's last process is kept,
 * since it gets its answer only when the outputs are complete.
 */
static void settle(Sender *sender)
{
    for (guint i = sender->processes->len; i-- > 0;) {
        Process *process = process_at(sender, i);
        if (process->text)
            text_file_flush(process->text);
        gboolean done = has_said_all(process);
        if (done && sender->processes->len == 1)
            return;
        if (done && process == sender->first) {
            if (sender->run->producer)
                pg_producer_flush(sender->run->producer);
            sender_release_log(sender->options);
            sender->first = NULL;
        }
        Channel *channel = done ? process_finish(g_ptr_array_remove_index(sender->processes, i))
                                : process->channel;
        if (channel->waiting && !channel_peek(channel))
            channel_answer(channel, RING_READ_UP);
        if (done)
            channel_free(channel);
    }
}

static gboolean serve(Sender *sender, GError **error)
{
    while (sender->processes->len > 1 || !has_said_all(process_at(sender, 0))) {
        receive(sender, POLL_MS);
        if (!merge(sender, error))
            return FALSE;
        /* A child that was killed just now must not make its parent seem not to be the last. */
        receive(sender, 0);
        if (!merge(sender, error))
            return FALSE;
        if (sender->run->space_count > 0)
            g_clear_pointer(&sender->inherited, sender_close_inherited);
        settle(sender);
        if (sender->run->files)
            pg_file_notes_tick(sender->run->files);
        if (sender->run->producer)
            pg_producer_tick(sender->run->producer);
    }
    return TRUE;
}

int main(int argc, char **argv)
{
    g_set_prgname("pagein");
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("pagein-sender " PAGEIN_VERSION) < 0;
    g_autoptr(GError) error = NULL;
    g_auto(SenderOptions) options;
    if (!sender_options_parse(&options, argv, &error))
        return pg_error_exit_status(error);
    Sender sender = {.options = &options, .inherited = sender_detach(&options)};
    Channel *channel = channel_new(options.socket, options.ring_fd);
    if (!channel) {
        pg_say("pagein-sender cannot map the tool's ring");
        return 1;
    }
    if (channel->ring->version != RING_VERSION) {
        pg_say("%s and the Valgrind tool are of different builds; install pagein again", argv[0]);
        channel_answer(channel, RING_REFUSED);
        channel_free(channel);
        return 1;
    }

    sender.run = run_new(&options, &channel->ring->settings);
    sender.processes = g_ptr_array_new();
    g_ptr_array_add(sender.processes, process_new(sender.run, channel));
    sender.first = process_at(&sender, 0);
    gboolean started = serve(&sender, &error);
    g_clear_pointer(&sender.inherited, sender_close_inherited);
    if (!started)
        pg_say("%s", error->message);

    /* The last process waits for its answer until the run's outputs are complete. */
    channel = process_finish(process_at(&sender, 0));
    g_ptr_array_unref(sender.processes);
    gboolean complete = run_finish(sender.run) && started;
    if (options.notify_fd >= 0 && complete && write(options.notify_fd, "+", 1) != 1)
        complete = FALSE;
    channel_answer(channel, started ? RING_FINISHED : RING_REFUSED);
    channel_free(channel);
    return !complete;
}
