#include "agent/tool/files.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_xarray.h>

#include <pub_tool_clientstate.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

#include "agent/tool/options.h"
#include "agent/tool/record.h"
#include "lib/producer/file_uses/calls.h"

/* Debian's `valgrind` script adds this to LD_LIBRARY_PATH. */
#define DEBUG_LIBRARIES "/usr/lib/debug"

#define MAY_EXECUTE 1 /* X_OK */

typedef struct {
    const PgFileCall *kind; /* NULL unless a call on a file is under way */
    PgFileArguments arguments;
    Bool was_absent; /* the file that an open may create did not exist before the call */
} Call;

static Call *calls; /* by ThreadId */

static struct {
    PgFileStep step;
    HChar texts[3 * PG_FILE_PATH_BYTES];
} payload;
static SizeT text_bytes;

static void add_text(const HChar *text)
{
    SizeT size_bytes = VG_MIN(VG_(strlen)(text), PG_FILE_PATH_BYTES - 1);
    VG_(memcpy)(payload.texts + text_bytes, text, size_bytes);
    payload.texts[text_bytes + size_bytes] = '\0';
    text_bytes += size_bytes + 1;
}

static void add_path_of(Int fd)
{
    HChar *path = payload.texts + text_bytes;
    Word size_bytes;
    if (fd == PG_FILE_CWD) {
        size_bytes = pg_syscall(__NR_getcwd, (UWord)path, PG_FILE_PATH_BYTES, 0, 0) - 1;
    } else {
        HChar link[32];
        VG_(sprintf)(link, "/proc/self/fd/%d", fd);
        size_bytes = VG_(readlink)(link, path, PG_FILE_PATH_BYTES - 1);
    }
    size_bytes = VG_MAX(size_bytes, 0);
    path[size_bytes] = '\0';
    text_bytes += size_bytes + 1;
}

static void send(void)
{
    pg_record((RingRecord){.type = RECORD_FILE}, &payload, sizeof payload.step + text_bytes);
    text_bytes = 0;
}

/* Returns the string at `address`, or NULL if the kernel could not read it as a path. */
static const HChar *path_at(Addr address)
{
    for (Addr end = address; end - address < PG_FILE_PATH_BYTES; end++) {
        if ((end == address || end % PG_PAGE_BYTES == 0) &&
            !VG_(am_is_valid_for_client)(end, 1, VKI_PROT_READ))
            break;
        if (*(const HChar *)end == '\0')
            return (const HChar *)address;
    }
    return NULL;
}

static ULong extra_of(const PgFileOperand *operand, const PgFileArguments *call)
{
    ULong value = PG_FILE_ARGUMENT(call, operand->extra);
    if (!(operand->traits & PG_FILE_INDIRECT))
        return value;
    return VG_(am_is_valid_for_client)(value, sizeof value, VKI_PROT_READ) ? *(ULong *)(Addr)value
                                                                           : 0;
}

/* Returns whether the loader asks for `path` only because Valgrind told it to. */
static Bool is_valgrinds(ThreadId thread, const HChar *path)
{
    const HChar *slash = VG_(strrchr)(path, '/');
    if (slash && VG_(strncmp)(slash + 1, "vgpreload_", 10) == 0)
        return True;
    if (VG_(strncmp)(path, DEBUG_LIBRARIES, sizeof DEBUG_LIBRARIES - 1) != 0)
        return False;
    const NSegment *code = VG_(am_find_nsegment)(VG_(get_IP)(thread));
    const HChar *file = code ? VG_(am_get_filename)(code) : NULL;
    return file && VG_(strncmp)(VG_(basename)(file), "ld-", 3) == 0;
}

/*
 * Puts a regular file's device and inode in the payload; other kinds of file get no identity.
 * Returns whether the file has a name in any folder.
 */
static Bool identify(Int fd)
{
    struct vg_stat status;
    if (VG_(fstat)(fd, &status) != 0)
        return False;
    if (VKI_S_ISREG(status.mode)) {
        payload.step.device = status.dev;
        payload.step.inode = status.ino;
    }
    return status.nlink > 0;
}

static void record_path(ThreadId thread, const Call *call, const PgFileOperand *operand)
{
    const HChar *path = path_at(pg_file_path_address(operand, &call->arguments));
    if (!path || (!*path && operand->action != PG_FILE_EXECUTE) || is_valgrinds(thread, path))
        return;
    if (*path == '/' && operand->action != PG_FILE_EXECUTE)
        add_text("");
    else
        add_path_of(pg_file_fd(operand, &call->arguments));
    add_text(path);
    if (operand->action == PG_FILE_OPEN && call->arguments.result >= 0) {
        payload.step.created = call->was_absent;
        if (identify(call->arguments.result))
            add_path_of(call->arguments.result);
    }
    send();
}

static void record_operand(ThreadId thread, const Call *call, const PgFileOperand *operand)
{
    PgFileStep *step = &payload.step;
    if (!pg_file_step_init(step, operand, &call->arguments, extra_of(operand, &call->arguments)))
        return;
    Int fd = pg_file_fd(operand, &call->arguments);
    if (operand->path) {
        record_path(thread, call, operand);
        return;
    }
    if (operand->action == PG_FILE_LIST)
        add_path_of(fd);
    else if (operand->fd)
        identify(fd);
    if (operand->fd && operand->action != PG_FILE_LIST && !step->inode)
        return;
    if (step->offset == PG_FILE_AT_POSITION)
        step->offset = VG_(lseek)(fd, 0, VKI_SEEK_CUR) - step->size_bytes;
    send();
}

static Bool will_create(const PgFileOperand *operand, const PgFileArguments *call)
{
    return operand->action == PG_FILE_OPEN &&
           (operand->traits & PG_FILE_CREAT || extra_of(operand, call) & PG_OPEN_CREATE) &&
           pg_syscall(__NR_faccessat, pg_file_fd(operand, call),
                      PG_FILE_ARGUMENT(call, operand->path), 0, 0) == -VKI_ENOENT;
}

void pg_files_before_syscall(ThreadId thread, UInt number, const UWord *arguments)
{
    if (!pg_settings.files)
        return;
    if (!calls)
        calls = VG_(calloc)("pagein.files", VG_N_THREADS, sizeof *calls);
    Call *call = &calls[thread];
    call->kind = pg_file_call(number, VG_WORDSIZE == 4);
    if (!call->kind)
        return;
    call->arguments.is_32_bit = VG_WORDSIZE == 4;
    for (Int i = 0; i < 6; i++)
        call->arguments.arguments[i + 1] = arguments[i];
    call->was_absent = will_create(call->kind->operands, &call->arguments);
    if (call->kind->operands[0].action == PG_FILE_ENTER) {
        payload.step = (PgFileStep){.action = PG_FILE_LEAVE};
        add_path_of(PG_FILE_CWD);
        send();
    }
}

void pg_files_after_syscall(ThreadId thread, Long result)
{
    Call *call = calls ? &calls[thread] : NULL;
    if (!call || !call->kind)
        return;
    call->arguments.result = result;
    record_operand(thread, call, &call->kind->operands[0]);
    record_operand(thread, call, &call->kind->operands[1]);
    call->kind = NULL;
}

/* Adds the program's path to the payload, searching the PATH as Valgrind has done. */
static void add_program(const HChar *name)
{
    const HChar *folder = VG_(strchr)(name, '/') ? NULL : VG_(getenv)("PATH");
    static HChar path[PG_FILE_PATH_BYTES];
    for (SizeT length; folder; folder = folder[length] ? folder + length + 1 : NULL) {
        length = VG_(strcspn)(folder, ":");
        if (length + VG_(strlen)(name) + 2 > sizeof path)
            continue;
        VG_(memcpy)(path, folder, length);
        VG_(sprintf)(path + length, "%s%s", length ? "/" : "", name);
        struct vg_stat status;
        if (!sr_isError(VG_(stat)(path, &status)) && VKI_S_ISREG(status.mode) &&
            pg_syscall(__NR_access, (UWord)path, MAY_EXECUTE, 0, 0) == 0) {
            name = path;
            break;
        }
    }
    add_text(name);
}

void pg_files_start(void)
{
    if (!pg_settings.files || pg_options.channel)
        return;
    payload.step = (PgFileStep){.action = PG_FILE_EXECUTE, .follows = True};
    add_path_of(PG_FILE_CWD);
    add_program(VG_(args_the_exename));
    send();
}
