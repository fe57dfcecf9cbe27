#include "cli/footprint/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/error.h"

/* A request has the root, the pid's file, the directory, the words, the variables, the user's ids,
 * and whether root asks. */
#define REQUEST_TYPE "(ayayayaayaayuuaub)"
#define PLAIN_MOUNT (MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define SANDBOX_FAILED 125

/* Container engines commonly leave these rights to root. */
static const uint64_t KEPT_CAPABILITIES =
    1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID | 1 << CAP_KILL |
    1 << CAP_SETGID | 1 << CAP_SETUID | 1 << CAP_SETPCAP | 1 << CAP_NET_BIND_SERVICE |
    1 << CAP_SYS_CHROOT | UINT64_C(1) << CAP_SETFCAP;

static gboolean write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    gboolean done = fd >= 0 && write(fd, text, strlen(text)) > 0;
    if (fd >= 0)
        close(fd);
    return done;
}

/* Enters a new user namespace, in which this process's user and group have the given ids. */
static gboolean appear_as(uid_t uid, gid_t gid)
{
    g_autofree char *users = g_strdup_printf("%u %u 1", uid, geteuid());
    g_autofree char *groups = g_strdup_printf("%u %u 1", gid, getegid());
    return unshare(CLONE_NEWUSER) == 0 && write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", users) &&
           write_setting("/proc/self/gid_map", groups);
}

void cli_sandbox_restore_user(uid_t uid, gid_t gid)
{
    if (uid != 0)
        appear_as(uid, gid);
}

static int refuse(const char *step)
{
    pg_say("cannot make a sandbox (%s: %s); --check needs root or user namespaces", step,
           g_strerror(errno));
    return SANDBOX_FAILED;
}

/* ---- The outer layer ---- */

typedef struct {
    gboolean (*work)(const void *data);
    const void *data;
    pid_t caller;
} Task;

static gboolean start_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    gboolean done = fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0;
    if (fd >= 0)
        close(fd);
    return done;
}

static int be_first_process(const void *data)
{
    const Task *task = data;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /*
     * Neither the terminal's signals nor those that a server sends to its group cross the border.
     */
    setsid();
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0 ||
        mount("proc", "/proc", "proc", PLAIN_MOUNT, NULL) != 0)
        return refuse("mounting /proc");
    if (!start_loopback())
        return refuse("starting the loopback interface");
    /* Docker, too, lets any user of a container listen on a low port. */
    write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    return !task->work(task->data);
}

/* A process cannot enter a new pid namespace itself, so this one waits for a child that does. */
static int keep_sandbox(const void *data)
{
    const Task *task = data;
    if (geteuid() != 0 && !appear_as(0, 0))
        return refuse("making a user namespace");
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != task->caller)
        return SANDBOX_FAILED;
    if (unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC) != 0)
        return refuse("making namespaces");
    PgRelay relay;
    pg_relay_begin(&relay, TRUE);
    PgChild first;
    PgChildPlan plan = {(const char *const[]){"the sandbox", NULL}, &relay,
                        .work = be_first_process, .data = task};
    if (!pg_child_start(&first, &plan, NULL))
        return refuse("starting a process");
    while (pg_child_runs(&first) && !relay.interruption)
        poll(&(struct pollfd){relay.fd, POLLIN, 0}, 1, -1);
    /* The kernel ends every process in the namespace before the first one can be waited for. */
    if (first.wait_status < 0)
        pg_child_cancel(&first);
    return first.wait_status != 0;
}

int cli_sandbox_run(gboolean (*work)(const void *data), const void *data)
{
    fflush(NULL);
    PgRelay relay;
    pg_relay_begin(&relay, TRUE);
    Task task = {work, data, getpid()};
    PgChild keeper = {0};
    PgChildPlan plan = {(const char *const[]){"the sandbox", NULL}, &relay, .work = keep_sandbox,
                        .data = &task};
    g_autoptr(GError) error = NULL;
    if (!pg_child_run(&keeper, &plan, &error))
        pg_say("%s", error->message);
    pg_relay_end(&relay);
    return relay.interruption ? -relay.interruption : error || keeper.wait_status != 0;
}

/* ---- The inner layer ---- */

GStrv cli_sandbox_command(const char *root, const char *pid_path, const PgImageSettings *settings,
                          const char *home, char *const *words, gboolean is_root, GError **error)
{
    const PgAccount *user = &settings->user;
    g_auto(GStrv) variables = g_environ_setenv(g_strdupv(settings->variables), "HOME", home, FALSE);
    g_autoptr(GVariant) request = g_variant_ref_sink(
        g_variant_new("(^ay^ay^ay^aay^aayuu@aub)", root, pid_path, settings->directory, words,
                      variables, user->uid, user->gid,
                      g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, user->groups,
                                                user->group_count, sizeof *user->groups),
                      is_root));
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *text = g_variant_print(request, FALSE);
    /* The variables may be secrets, and any user can see a command line. */
    g_autofree char *path = g_strconcat(pid_path, ".request", NULL);
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
        return NULL;
    return g_strdupv((char *[]){self ?: "pagein", "footprint", CLI_SANDBOX_OPTION, path, NULL});
}

static gboolean mount_new(const char *type, const char *path, unsigned long flags,
                          const char *options)
{
    return (mkdir(path, 0755) == 0 || errno == EEXIST) &&
           mount(type, path, type, flags, options) == 0;
}

/* Fills the folder "dev" of the working directory. */
static gboolean make_devices(void)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {{"/proc/self/fd", "dev/fd"},
                                           {"fd/0", "dev/stdin"},
                                           {"fd/1", "dev/stdout"},
                                           {"fd/2", "dev/stderr"}};
    gboolean done = mount_new("tmpfs", "dev", MS_NOSUID, "mode=755") &&
                    mount_new("tmpfs", "dev/shm", PLAIN_MOUNT, "mode=1777");
    for (size_t i = 0; done && i < G_N_ELEMENTS(devices); i++)
        done = access(devices[i], F_OK) != 0 ||
               (mknod(devices[i] + 1, S_IFREG, 0) == 0 &&
                mount(devices[i], devices[i] + 1, NULL, MS_BIND, NULL) == 0);
    for (size_t i = 0; done && i < G_N_ELEMENTS(links); i++)
        done = symlink(links[i][0], links[i][1]) == 0;
    return done;
}

static gboolean change_root(const char *root)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(root, root, NULL, MS_BIND, NULL) != 0 ||
        chdir(root) != 0 || chmod(".", 0755) != 0 || !make_devices() ||
        !mount_new("proc", "proc", PLAIN_MOUNT, NULL) ||
        mount("proc/sys", "proc/sys", NULL, MS_BIND, NULL) != 0 ||
        mount(NULL, "proc/sys", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | PLAIN_MOUNT, NULL) != 0)
        return FALSE;
    /* The kernel refuses this where a part of the host's /sys is hidden. Few servers need it. */
    mount_new("sysfs", "sys", MS_RDONLY | PLAIN_MOUNT, NULL);
    return syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
           chdir("/") == 0;
}

static gboolean become(uid_t uid, gid_t gid, GVariant *groups, gboolean is_root)
{
    if (!is_root && uid != 0 && !appear_as(uid, gid))
        return FALSE;
    for (unsigned long right = 0; right < 64; right++)
        if (!(KEPT_CAPABILITIES >> right & 1))
            prctl(PR_CAPBSET_DROP, right);
    gsize count;
    const gid_t *ids = g_variant_get_fixed_array(groups, &count, sizeof *ids);
    return !is_root || (setgroups(count, ids) == 0 && setgid(gid) == 0 && setuid(uid) == 0);
}

int cli_sandbox_enter(const char *request_path)
{
    g_autofree char *request = NULL;
    g_file_get_contents(request_path ?: "", &request, NULL, NULL);
    g_autoptr(GVariant) fields =
        g_variant_parse(G_VARIANT_TYPE(REQUEST_TYPE), request ?: "", NULL, NULL, NULL);
    const char *root, *pid_path, *directory;
    g_auto(GStrv) words = NULL;
    g_auto(GStrv) variables = NULL;
    g_autoptr(GVariant) groups = NULL;
    uint32_t uid, gid;
    gboolean is_root;
    if (fields)
        g_variant_get(fields, "(^&ay^&ay^&ay^aay^aayuu@aub)", &root, &pid_path, &directory, &words,
                      &variables, &uid, &gid, &groups, &is_root);
    if (!fields || !words[0]) {
        pg_say(CLI_SANDBOX_OPTION " is only for pagein's own use");
        return 2;
    }
    umask(022);
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    if (!g_file_set_contents_full(pid_path, pid, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL))
        return refuse("writing a file");
    if (!change_root(root))
        return refuse("changing the root");
    if (g_mkdir_with_parents(directory, 0755) != 0 || chdir(directory) != 0) {
        pg_say("cannot enter %s in the bundle: %s", directory, g_strerror(errno));
        return SANDBOX_FAILED;
    }
    if (!become(uid, gid, groups, is_root))
        return refuse("changing the user");
    char **ours = environ;
    environ = variables;
    execvp(words[0], words);
    environ = ours;
    return pg_command_refuse(words[0], errno);
}
