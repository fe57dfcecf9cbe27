#include "sender_link.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

Link *link_new(int socket, int ring_fd)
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
    Link *link = g_new0(Link, 1);
    link->socket = socket;
    link->ring = ring;
    link->ring_bytes = status.st_size;
    link->slot_count = ring_slot_count(status.st_size);
    return link;
}

void link_free(Link *link)
{
    while (!g_queue_is_empty(&link->descriptors))
        close(link_take_descriptor(link));
    munmap(link->ring, link->ring_bytes);
    close(link->socket);
    g_free(link);
}

/* Returns what recvmsg() does. */
static ssize_t receive_one(Link *link)
{
    char signal = 0;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&signal, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t got = recvmsg(link->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got <= 0)
        return got;
    link->waiting |= signal == RING_WAITING;

    /* Where the kernel had no room for a descriptor, -1 keeps the others in their places. */
    int fds[2] = {-1, -1};
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights)
        memcpy(fds, CMSG_DATA(rights), MIN(rights->cmsg_len - CMSG_LEN(0), sizeof fds));
    for (int i = 0; i < (signal == RING_CHILD ? 2 : signal == RING_MAPPED_FILE); i++)
        g_queue_push_tail(&link->descriptors, GINT_TO_POINTER(fds[i]));
    return got;
}

void link_receive(Link *link)
{
    /* ECONNRESET only says that the process left an answer unread; its own messages follow. */
    ssize_t got;
    do
        got = receive_one(link);
    while (got > 0 || (got < 0 && (errno == EINTR || errno == ECONNRESET)));
    link->gone = got == 0 || errno != EAGAIN;
}

int link_take_descriptor(Link *link)
{
    if (g_queue_is_empty(&link->descriptors))
        link_receive(link);
    return g_queue_is_empty(&link->descriptors)
               ? -1
               : GPOINTER_TO_INT(g_queue_pop_head(&link->descriptors));
}

const RingRecord *link_peek(Link *link)
{
    if (link->tail == link->head)
        link->head = __atomic_load_n(&link->ring->head, __ATOMIC_ACQUIRE) % link->slot_count;
    return link->tail == link->head ? NULL : &link->ring->slots[link->tail];
}

RingRecord link_take(Link *link, char payload[RING_MAX_PAYLOAD_BYTES + 1])
{
    /* The ring lies in the program's address space, where a wild store can reach it. */
    RingRecord record = link->ring->slots[link->tail];
    uint32_t available = ring_distance(link->tail, link->head, link->slot_count);
    if (ring_slots_for(record.payload_bytes) > available)
        record.payload_bytes = 0;

    uint32_t next = (link->tail + 1) % link->slot_count;
    size_t before_wrap = MIN(record.payload_bytes, (link->slot_count - next) * sizeof record);
    memcpy(payload, &link->ring->slots[next], before_wrap);
    memcpy(payload + before_wrap, link->ring->slots, record.payload_bytes - before_wrap);
    payload[record.payload_bytes] = '\0';

    link->tail = (link->tail + ring_slots_for(record.payload_bytes)) % link->slot_count;
    __atomic_store_n(&link->ring->tail, link->tail, __ATOMIC_RELEASE);
    return record;
}

void link_answer(Link *link, char answer)
{
    send(link->socket, &answer, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    link->waiting = FALSE;
}
