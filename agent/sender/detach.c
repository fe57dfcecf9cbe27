#include "agent/sender/detach.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void point_at_nothing(int fd)
{
    int nothing = open("/dev/null", O_RDWR);
    if (nothing >= 0 && nothing != fd) {
        dup2(nothing, fd);
        close(nothing);
    }
}

static GArray *list_inherited(const SenderOptions *options)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)g_ascii_strtoll(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(folder) && fd != options->socket &&
            fd != options->ring_fd && fd != options->notify_fd)
            g_array_append_val(fds, fd);
    }
    if (folder)
        closedir(folder);
    return fds;
}

static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

GArray *sender_detach(const SenderOptions *options)
{
    /*
     * A signal that is sent to the whole service or terminal is meant for the program. The sender
     * ends only when the program does.
     */
    const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ, SIGTTOU};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);
    raise_limit(RLIMIT_NOFILE);

    if (options->log_fd < 0 || dup2(options->log_fd, STDERR_FILENO) < 0)
        point_at_nothing(STDERR_FILENO);
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            point_at_nothing(fd);
    return list_inherited(options);
}

void sender_close_inherited(GArray *fds)
{
    point_at_nothing(STDIN_FILENO);
    point_at_nothing(STDOUT_FILENO);
    for (guint i = 0; i < fds->len; i++)
        close(g_array_index(fds, int, i));
    g_array_unref(fds);
}

void sender_release_log(const SenderOptions *options)
{
    struct stat status;
    if (options->notify_fd < 0 && fstat(STDERR_FILENO, &status) == 0 &&
        (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        point_at_nothing(STDERR_FILENO);
}
