#include "agent/tool/channel.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_xarray.h>

#include <pub_tool_clientstate.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>

#include "agent/tool/options.h"

#include "agent/tool/socket.h"
#include "agent/tool/spawn.h"

#define PATIENCE_MS 30000
#define LONG_NAP_MS 100
#define CHANNEL_OPTION "--pagein-channel="

/* Valgrind's headers lack these. */
#define MFD_CLOEXEC 1
#define POLLOUT 4
#define POLLHUP 16

static struct {
    Ring *ring; /* NULL once the sender is lost */
    SizeT ring_bytes;
    UInt slot_count;
    UInt slots_since_wake;
    Int socket;
    Int ring_fd;
    /* The whole run shares this eventfd. The process that empties it reports a lost sender. */
    Int token;
    Int keeper;       /* the keeper's pid if it is this process's child; otherwise 0 */
    Int child_socket; /* the child's socket while a fork is prepared; otherwise -1 */
    Int child_ring_fd;
} channel = {.child_socket = -1};

static ULong now_ns(void)
{
    struct vki_timespec now;
    pg_syscall(__NR_clock_gettime, VKI_CLOCK_MONOTONIC, (UWord)&now, 0, 0);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void detach(void)
{
    VG_(am_munmap_valgrind)((Addr)channel.ring, channel.ring_bytes);
    VG_(close)(channel.socket);
    VG_(close)(channel.ring_fd);
    channel.ring = NULL;
}

static void lose_sender(const HChar *cause)
{
    ULong token;
    if (VG_(read)(channel.token, &token, sizeof token) > 0)
        VG_(fmsg)("pagein-sender %s; the program goes on, and the rest is not recorded\n", cause);
    channel.ring->abandoned = True;
    detach();
}

/*
 * Sleeps for a moment, or until `events` come. Returns False once the sender is lost. It adds up
 * its naps and reads no clock, since the time for which this process was stopped is not the
 * sender's fault.
 */
static Bool wait_for_sender(Short events, UInt *waited_ms)
{
    Int nap_ms = events ? LONG_NAP_MS : VG_MIN(1 + *waited_ms / 16, LONG_NAP_MS);
    Word happened = pg_socket_poll(channel.socket, events, nap_ms);
    *waited_ms += nap_ms;
    if (happened & POLLHUP)
        lose_sender("has died");
    else if (!happened && *waited_ms > PATIENCE_MS)
        lose_sender("has been stuck for 30 seconds");
    return channel.ring != NULL;
}

static Bool signal_sender(HChar signal, const Int *fds, Int fd_count)
{
    for (UInt waited_ms = 0; channel.ring;) {
        Word result = pg_socket_send(channel.socket, signal, fds, fd_count);
        if (result == -VKI_EPIPE)
            lose_sender("has died");
        else if (result != -VKI_EAGAIN)
            return result > 0;
        else
            wait_for_sender(POLLOUT, &waited_ms);
    }
    return False;
}

/* Waits until the sender has read the ring, and returns its answer, or 0 if the sender is lost. */
static HChar ask_sender(void)
{
    if (!channel.ring)
        return 0;
    /* A sender that refused the run has gone, but its answer is still there to be read. */
    while (pg_socket_send(channel.socket, RING_WAITING, NULL, 0) == -VKI_EAGAIN)
        if (!signal_sender(RING_WAKE, NULL, 0))
            return 0;
    HChar answer;
    for (UInt waited_ms = 0;; waited_ms += LONG_NAP_MS) {
        if (pg_socket_poll(channel.socket, VKI_POLLIN, LONG_NAP_MS)) {
            Int got = VG_(read)(channel.socket, &answer, 1);
            if (got == 1)
                return answer;
            if (got != 0)
                continue;
        }
        if (!wait_for_sender(0, &waited_ms))
            return 0;
    }
}

static UInt free_slots(void)
{
    UInt tail = __atomic_load_n(&channel.ring->tail, __ATOMIC_ACQUIRE);
    return channel.slot_count - 1 - ring_distance(tail, channel.ring->head, channel.slot_count);
}

void pg_channel_write(RingRecord record, const void *payload, SizeT payload_bytes)
{
    if (!channel.ring)
        return;
    SizeT largest = VG_MIN(RING_MAX_PAYLOAD_BYTES, channel.ring_bytes / 4 * 3);
    record.payload_bytes = VG_MIN(payload_bytes, largest);
    record.time_ns = now_ns();
    UInt slots = ring_slots_for(record.payload_bytes);
    for (UInt waited_ms = 0; free_slots() < slots;)
        if (!wait_for_sender(0, &waited_ms))
            return;

    Ring *ring = channel.ring;
    ring->slots[ring->head] = record;
    UInt next = (ring->head + 1) % channel.slot_count;
    if (record.payload_bytes) {
        SizeT before_wrap =
            VG_MIN(record.payload_bytes, (channel.slot_count - next) * sizeof(RingRecord));
        VG_(memcpy)(&ring->slots[next], payload, before_wrap);
        VG_(memcpy)
        (ring->slots, (const HChar *)payload + before_wrap, record.payload_bytes - before_wrap);
    }
    __atomic_store_n(&ring->head, (ring->head + slots) % channel.slot_count, __ATOMIC_RELEASE);

    channel.slots_since_wake += slots;
    if (channel.slots_since_wake > channel.slot_count / 4) {
        channel.slots_since_wake = 0;
        signal_sender(RING_WAKE, NULL, 0);
    }
}

Bool pg_channel_send_descriptor(Int fd)
{
    return signal_sender(RING_MAPPED_FILE, &fd, 1);
}

/* A memfd counts as a file, and going past `ulimit -f` would kill Valgrind with SIGXFSZ. */
static Word create_ring(void)
{
    struct vki_rlimit limit = {0};
    VG_(getrlimit)(RLIMIT_FSIZE, &limit);
    SizeT size_bytes = VG_PGROUNDDN(VG_MIN(limit.rlim_max, RING_LARGEST_BYTES));
    if (size_bytes < RING_SMALLEST_BYTES)
        return -VKI_EFBIG;
    Word fd = pg_syscall(__NR_memfd_create, (UWord) "pagein-ring", MFD_CLOEXEC, 0, 0);
    if (fd < 0)
        return fd;

    VG_(setrlimit)(RLIMIT_FSIZE, &(struct vki_rlimit){limit.rlim_max, limit.rlim_max});
    Word result = pg_syscall(__NR_ftruncate, fd, size_bytes, 0, 0);
    VG_(setrlimit)(RLIMIT_FSIZE, &limit);
    if (result < 0)
        VG_(close)(fd);
    return result < 0 ? result : fd;
}

/* Creates a ring and a pair of sockets. Returns the ring's descriptor, or minus the error. */
static Word create_channel(Int ends[2])
{
    Word ring_fd = create_ring();
    Word result = ring_fd < 0 ? ring_fd : pg_socket_pair(ends);
    if (result < 0 && ring_fd >= 0)
        VG_(close)(ring_fd);
    return result < 0 ? result : ring_fd;
}

/*
 * Moves a descriptor out of the program's reach, and returns its new number. Valgrind reserves only
 * a dozen descriptors, so one that is out of reach already is not duplicated.
 */
static Int hide(Int fd)
{
    if (fd < VG_(fd_hard_limit))
        return VG_(safe_fd)(fd);
    pg_syscall(__NR_fcntl, fd, VKI_F_SETFD, VKI_FD_CLOEXEC, 0);
    return fd;
}

static void attach(Int socket, Int ring_fd)
{
    struct vg_stat status = {0};
    VG_(fstat)(ring_fd, &status);
    SysRes mapped = VG_(am_shared_mmap_file_float_valgrind)(
        status.size, VKI_PROT_READ | VKI_PROT_WRITE, ring_fd, 0);
    if (sr_isError(mapped)) {
        VG_(fmsg)("cannot map pagein's ring: %s\n", VG_(strerror)(sr_Err(mapped)));
        VG_(exit)(1);
    }
    channel.ring = (Ring *)sr_Res(mapped);
    channel.ring_bytes = status.size;
    channel.slot_count = ring_slot_count(status.size);
    channel.socket = hide(socket);
    channel.ring_fd = hide(ring_fd);
}

static void attach_new(Int socket, Int ring_fd)
{
    attach(socket, ring_fd);
    channel.ring->version = RING_VERSION;
    channel.ring->settings = pg_settings;
}

static Word or_exit(Word result)
{
    if (result < 0) {
        VG_(fmsg)
        ("cannot start pagein-sender: %s; check the limits in `ulimit -a`\n",
         VG_(strerror)(-result));
        VG_(exit)(1);
    }
    return result;
}

static void start_run(void)
{
    Int ends[2];
    Int ring_fd = or_exit(create_channel(ends));
    attach_new(ends[0], ring_fd);
    /* Unless the sender's end is hidden, it could take the place of a closed stdin. */
    ends[1] = hide(ends[1]);
    channel.token = hide(or_exit(pg_syscall(__NR_eventfd2, 1, PG_CLOEXEC | VKI_O_NONBLOCK, 0, 0)));
    channel.keeper = or_exit(pg_spawn_sender(ends[1], channel.ring_fd));
    VG_(close)(ends[1]);
    if (pg_options.notify_fd >= 0)
        VG_(close)(pg_options.notify_fd);
}

static void resume_run(const HChar *text)
{
    if (VG_(strcmp)(text, "lost") == 0)
        return;
    Int numbers[4];
    for (Int i = 0; i < 4; i++) {
        HChar *end;
        numbers[i] = VG_(strtoll10)(text, &end);
        text = *end ? end + 1 : end;
    }
    attach(numbers[0], numbers[1]);
    channel.token = hide(numbers[2]);
    channel.keeper = numbers[3];
    channel.slots_since_wake = channel.slot_count;
    if (channel.ring->version == RING_VERSION) {
        pg_settings = channel.ring->settings;
        return;
    }
    VG_(fmsg)
    ("another build of pagein began this run, so %s is not recorded; record again\n",
     VG_(args_the_exename));
    detach();
}

void pg_channel_open(void)
{
    if (pg_options.channel)
        resume_run(pg_options.channel);
    else
        start_run();
}

void pg_channel_confirm(void)
{
    if (!pg_options.channel && ask_sender() == RING_REFUSED) {
        pg_spawn_reap(channel.keeper);
        detach();
        VG_(exit)(1);
    }
}

void pg_channel_close(void)
{
    if (ask_sender() == RING_FINISHED && channel.keeper)
        pg_spawn_reap(channel.keeper);
    if (channel.ring)
        detach();
}

Bool pg_channel_has_keeper(void)
{
    return channel.keeper != 0;
}

void pg_channel_write_loss(const HChar *format, ...)
{
    HChar cause[512];
    va_list arguments;
    va_start(arguments, format);
    VG_(vsnprintf)(cause, sizeof cause, format, arguments);
    va_end(arguments);
    pg_channel_write((RingRecord){.type = RECORD_LOSS}, cause, VG_(strlen)(cause));
}

void pg_channel_before_fork(void)
{
    if (!channel.ring)
        return;
    Int ends[2];
    Word ring_fd = create_channel(ends);
    if (ring_fd >= 0) {
        channel.child_socket = ends[0];
        channel.child_ring_fd = ring_fd;
        Bool sent = signal_sender(RING_CHILD, (Int[]){ends[1], ring_fd}, 2);
        VG_(close)(ends[1]);
        if (sent) {
            pg_channel_write((RingRecord){.type = RECORD_FORK}, NULL, 0);
            return;
        }
        pg_channel_after_fork();
    }
    pg_channel_write_loss("a child of process %d could not be traced: %s", VG_(getpid)(),
                          ring_fd < 0 ? VG_(strerror)(-ring_fd) : "too many descriptors");
}

void pg_channel_in_child(void)
{
    if (channel.ring)
        detach();
    channel.keeper = 0;
    channel.slots_since_wake = 0;
    if (channel.child_socket >= 0)
        attach_new(channel.child_socket, channel.child_ring_fd);
    channel.child_socket = -1;
}

void pg_channel_after_fork(void)
{
    if (channel.child_socket < 0)
        return;
    VG_(close)(channel.child_socket);
    VG_(close)(channel.child_ring_fd);
    channel.child_socket = -1;
}

HChar *pg_channel_before_traced_exec(void)
{
    static HChar option[80] = CHANNEL_OPTION "lost";
    if (channel.ring) {
        VG_(sprintf)
        (option, CHANNEL_OPTION "%d,%d,%d,%d", channel.socket, channel.ring_fd, channel.token,
         channel.keeper);
        pg_keep_across_exec(channel.socket);
        pg_keep_across_exec(channel.ring_fd);
        pg_keep_across_exec(channel.token);
    }
    return option;
}
