#include "agent/sender/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

Channel *channel_new(int socket, int ring_fd)
{
    struct stat status;
    void *ring = MAP_FAILED;
    if (socket >= 0 && fstat(ring_fd, &status) == 0 && status.st_size >= RING_SMALLEST_BYTES)
        ring = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);
    close(ring_fd);
    if (ring == MAP_FAILED) {
        close(socket);
        return NULL;
    }
    Channel *channel = g_new0(Channel, 1);
    channel->socket = socket;
    channel->ring = ring;
    channel->ring_bytes = status.st_size;
    channel->slot_count = ring_slot_count(status.st_size);
    return channel;
}

void channel_free(Channel *channel)
{
    while (!g_queue_is_empty(&channel->descriptors))
        close(channel_take_descriptor(channel));
    munmap(channel->ring, channel->ring_bytes);
    close(channel->socket);
    g_free(channel);
}

/* Receives one signal and the descriptors that it carries. Returns the result of recvmsg(). */
static ssize_t receive_one(Channel *channel)
{
    char signal = 0;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&signal, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t got = recvmsg(channel->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got <= 0)
        return got;
    channel->waiting |= signal == RING_WAITING;

    /* Where the kernel had no room for a descriptor, -1 keeps the others in their places. */
    int fds[2] = {-1, -1};
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights)
        memcpy(fds, CMSG_DATA(rights), MIN(rights->cmsg_len - CMSG_LEN(0), sizeof fds));
    for (int i = 0; i < (signal == RING_CHILD ? 2 : signal == RING_MAPPED_FILE); i++)
        g_queue_push_tail(&channel->descriptors, GINT_TO_POINTER(fds[i]));
    return got;
}

void channel_receive(Channel *channel)
{
    /* ECONNRESET only says that the process left an answer unread; its own messages follow. */
    ssize_t got;
    do
        got = receive_one(channel);
    while (got > 0 || (got < 0 && (errno == EINTR || errno == ECONNRESET)));
    channel->gone = got == 0 || errno != EAGAIN;
}

int channel_take_descriptor(Channel *channel)
{
    if (g_queue_is_empty(&channel->descriptors))
        channel_receive(channel);
    return g_queue_is_empty(&channel->descriptors)
               ? -1
               : GPOINTER_TO_INT(g_queue_pop_head(&channel->descriptors));
}

const RingRecord *channel_peek(Channel *channel)
{
    if (channel->tail == channel->head)
        channel->head =
            __atomic_load_n(&channel->ring->head, __ATOMIC_ACQUIRE) % channel->slot_count;
    return channel->tail == channel->head ? NULL : &channel->ring->slots[channel->tail];
}

RingRecord channel_take(Channel *channel, char payload[RING_MAX_PAYLOAD_BYTES + 1])
{
    /* The ring lies in the program's address space, where a wild store can reach it. */
    RingRecord record = channel->ring->slots[channel->tail];
    uint32_t available = ring_distance(channel->tail, channel->head, channel->slot_count);
    if (ring_slots_for(record.payload_bytes) > available)
        record.payload_bytes = 0;

    uint32_t next = (channel->tail + 1) % channel->slot_count;
    size_t before_wrap = MIN(record.payload_bytes, (channel->slot_count - next) * sizeof record);
    memcpy(payload, &channel->ring->slots[next], before_wrap);
    memcpy(payload + before_wrap, channel->ring->slots, record.payload_bytes - before_wrap);
    payload[record.payload_bytes] = '\0';

    channel->tail = (channel->tail + ring_slots_for(record.payload_bytes)) % channel->slot_count;
    __atomic_store_n(&channel->ring->tail, channel->tail, __ATOMIC_RELEASE);
    return record;
}

void channel_answer(Channel *channel, char answer)
{
    send(channel->socket, &answer, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    channel->waiting = FALSE;
}
