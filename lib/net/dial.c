#include "lib/net/dial.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/thread.h"

#define LOOKUP_US (30 * G_TIME_SPAN_SECOND)
#define CONNECT_US (5 * G_TIME_SPAN_SECOND)
#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 1000

gboolean pg_await(GPollFD *fds, guint count, gint64 deadline_us, const GPollFD *cancel,
                  GError **error)
{
    GPollFD all[3] = {cancel ? *cancel : (GPollFD){.fd = -1}};
    g_assert(count < G_N_ELEMENTS(all));
    for (guint i = 0; i < count; i++)
        all[i + 1] = fds[i];
    int ready;
    do {
        gint64 left_us = deadline_us - g_get_monotonic_time();
        ready = g_poll(all, count + 1, (MAX(left_us, 0) + 999) / 1000);
    } while (ready < 0 && errno == EINTR);
    if (ready <= 0)
        return pg_fail(error, PG_ERROR_NETWORK, "it does not answer");
    if (all[0].revents)
        return pg_fail(error, PG_ERROR_CANCELLED, "the wait was cancelled");
    for (guint i = 0; i < count; i++)
        fds[i].revents = all[i + 1].revents;
    return TRUE;
}

gboolean pg_back_off(guint failures, const GPollFD *cancel)
{
    /* The pause is random, so that a fleet of clients does not come back all at once. */
    gint32 most_ms = MIN(FIRST_PAUSE_MS << MIN(failures, 8), LONGEST_PAUSE_MS);
    gint64 pause_us = g_random_int_range(most_ms / 2, most_ms) * G_TIME_SPAN_MILLISECOND;
    g_autoptr(GError) error = NULL;
    pg_await(NULL, 0, g_get_monotonic_time() + pause_us, cancel, &error);
    return !g_error_matches(error, PG_ERROR, PG_ERROR_CANCELLED);
}

/* getaddrinfo() cannot be interrupted, so it runs on a thread that may outlive its caller. */
typedef struct {
    PgAddress address;
    int done_fd;
    int status;
    struct addrinfo *results;
} Lookup;

static void lookup_clear(void *data)
{
    Lookup *lookup = data;
    if (lookup->results)
        freeaddrinfo(lookup->results);
    if (lookup->done_fd >= 0)
        close(lookup->done_fd);
}

static void lookup_unref(Lookup *lookup)
{
    g_atomic_rc_box_release_full(lookup, lookup_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lookup, lookup_unref)

static void resolve(Lookup *lookup, int flags)
{
    char port[8];
    g_snprintf(port, sizeof port, "%u", lookup->address.port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    lookup->status = getaddrinfo(lookup->address.host, port, &hints, &lookup->results);
}

static void *resolve_name(void *data)
{
    g_autoptr(Lookup) lookup = data;
    resolve(lookup, 0);
    eventfd_write(lookup->done_fd, 1);
    return NULL;
}

static gboolean look_up(Lookup *lookup, const GPollFD *cancel, GError **error)
{
    resolve(lookup, AI_NUMERICHOST);
    if (lookup->status == 0)
        return TRUE;
    lookup->done_fd = eventfd(0, EFD_CLOEXEC);
    if (lookup->done_fd < 0)
        return pg_fail(error, PG_ERROR_NETWORK, "%s", g_strerror(errno));
    GThread *thread = pg_thread_new("lookup", resolve_name, g_atomic_rc_box_acquire(lookup), error);
    if (!thread) {
        lookup_unref(lookup);
        return FALSE;
    }
    GPollFD done = {.fd = lookup->done_fd, .events = G_IO_IN};
    if (!pg_await(&done, 1, g_get_monotonic_time() + LOOKUP_US, cancel, error)) {
        g_thread_unref(thread);
        g_prefix_error(error, "no name server resolves its name: ");
        return FALSE;
    }
    g_thread_join(thread);
    return lookup->status == 0 ||
           pg_fail(error, PG_ERROR_NETWORK, "unknown host (%s)", gai_strerror(lookup->status));
}

static gboolean connect_to(int fd, const struct addrinfo *target, const GPollFD *cancel,
                           GError **error)
{
    int cause = fd >= 0 && connect(fd, target->ai_addr, target->ai_addrlen) == 0 ? 0 : errno;
    if (cause == EINPROGRESS) {
        GPollFD writable = {.fd = fd, .events = G_IO_OUT};
        if (!pg_await(&writable, 1, g_get_monotonic_time() + CONNECT_US, cancel, error))
            return FALSE;
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    }
    if (cause)
        return pg_fail(error, PG_ERROR_NETWORK, "%s%s", g_strerror(cause),
                       cause == ECONNREFUSED ? " (no pagein-collector listens there)" : "");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return TRUE;
}

int pg_dial(const PgAddress *address, const GPollFD *cancel, GError **error)
{
    g_autoptr(Lookup) lookup = g_atomic_rc_box_new0(Lookup);
    lookup->address = *address;
    lookup->done_fd = -1;
    if (!look_up(lookup, cancel, error))
        return -1;

    g_autoptr(GError) failure = NULL;
    for (const struct addrinfo *target = lookup->results;
         target && !g_error_matches(failure, PG_ERROR, PG_ERROR_CANCELLED);
         target = target->ai_next) {
        int fd = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        /* An address family that this host lacks must not hide why an earlier address failed. */
        if (fd < 0 && failure)
            continue;
        g_clear_error(&failure);
        if (connect_to(fd, target, cancel, &failure))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return -1;
}
