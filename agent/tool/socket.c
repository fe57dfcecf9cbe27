#include "agent/tool/socket.h"

/* Valgrind's headers lack these. */
#define SOCK_SEQPACKET 5
#define MSG_DONTWAIT 0x40
#ifdef VGA_x86
#define __NR_socketpair 360
#define __NR_sendmsg 370
#endif

Word pg_socket_pair(Int ends[2])
{
    return pg_syscall(__NR_socketpair, VKI_AF_UNIX, SOCK_SEQPACKET | PG_CLOEXEC, 0, (UWord)ends);
}

Word pg_socket_send(Int socket, HChar signal, const Int *fds, Int fd_count)
{
    struct {
        struct vki_cmsghdr header;
        Int fds[2];
    } control = {{sizeof control.header + fd_count * sizeof(Int), VKI_SOL_SOCKET, VKI_SCM_RIGHTS},
                 {0}};
    struct vki_iovec data = {&signal, 1};
    struct vki_msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd_count > 0) {
        VG_(memcpy)(control.fds, fds, fd_count * sizeof(Int));
        message.msg_control = &control;
        message.msg_controllen = control.header.cmsg_len; /* a 32-bit call takes no more */
    }
    return pg_syscall(__NR_sendmsg, socket, (UWord)&message, VKI_MSG_NOSIGNAL | MSG_DONTWAIT, 0);
}

Word pg_socket_poll(Int socket, Short events, Int timeout_ms)
{
    struct vki_pollfd wanted = {socket, events, 0};
    return pg_syscall(__NR_poll, (UWord)&wanted, 1, timeout_ms, 0) > 0 ? wanted.revents : 0;
}

void pg_keep_across_exec(Int fd)
{
    pg_syscall(__NR_fcntl, fd, VKI_F_SETFD, 0, 0);
}
