#include "agent/tool/image.h"

#include <pub_tool_xarray.h>

#include <pub_tool_clientstate.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>

#include "agent/tool/socket.h"

/* These limits and constants are the kernel's. */
#define SCRIPT_LINE_BYTES 256
#define MAX_SCRIPT_DEPTH 5
#define AT_EXECFN 31
#define MFD_CLOEXEC 1

typedef struct {
    HChar line[SCRIPT_LINE_BYTES + 1];
    HChar *interpreter;
    HChar *argument; /* NULL if there is none */
} Script;

static struct {
    const HChar *path;       /* the program's path in the run; NULL until it is loaded */
    const HChar *first_word; /* the argv[0] that must be put in place, or NULL */
    Word added_word_count;
    Int fd;
} image = {.fd = -1};

static HChar *skip_blanks(HChar *text)
{
    return text + VG_(strspn)(text, " \t");
}

static Bool read_script(const HChar *path, Script *script)
{
    VG_(memset)(script, 0, sizeof *script);
    Int fd = VG_(fd_open)(path, VKI_O_RDONLY | VKI_O_NONBLOCK, 0);
    if (fd < 0)
        return False;
    VG_(read)(fd, script->line, SCRIPT_LINE_BYTES);
    VG_(close)(fd);
    if (VG_(strncmp)(script->line, "#!", 2) != 0)
        return False;
    HChar *end = script->line + VG_(strcspn)(script->line, "\n");
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    *end = '\0';
    script->interpreter = skip_blanks(script->line + 2);
    end = script->interpreter + VG_(strcspn)(script->interpreter, " \t");
    script->argument = *end ? skip_blanks(end) : NULL;
    *end = '\0';
    return True;
}

Bool pg_image_is_script(const HChar *path)
{
    Script script;
    return read_script(path, &script);
}

const HChar *pg_image_find_interpreter(const HChar *path)
{
    static Script scripts[MAX_SCRIPT_DEPTH + 1];
    for (Script *script = scripts; script <= scripts + MAX_SCRIPT_DEPTH; script++) {
        if (!read_script(path, script) || !script->interpreter[0])
            return path;
        path = script->interpreter;
    }
    return NULL;
}

static void add_word(const HChar *word)
{
    VG_(insertIndexXA)(VG_(args_for_client), 0, &word);
    image.added_word_count++;
}

/* Does the kernel's work for each script but the last one, whose path it returns. */
static const HChar *unwind_scripts(const HChar *path)
{
    static Script scripts[MAX_SCRIPT_DEPTH];
    for (Script *script = scripts; script < scripts + MAX_SCRIPT_DEPTH; script++) {
        if (!read_script(path, script) || !pg_image_is_script(script->interpreter))
            break;
        add_word(path);
        if (script->argument)
            add_word(script->argument);
        path = script->interpreter;
    }
    return path;
}

/* Looks for PG_EXEC_OPTION by itself, because the tool's options have not been read yet. */
static void read_exec_option(void)
{
    for (Word i = 0; i < VG_(sizeXA)(VG_(args_for_valgrind)); i++) {
        HChar *word = *(HChar **)VG_(indexXA)(VG_(args_for_valgrind), i);
        if (VG_(strncmp)(word, PG_EXEC_OPTION, sizeof PG_EXEC_OPTION - 1) == 0) {
            image.fd = VG_(strtoll10)(word + sizeof PG_EXEC_OPTION - 1, &word);
            image.first_word = *word ? word + 1 : NULL;
        }
    }
}

/* Returns a new path to the same file, which slashes make longer by at least `extra_bytes`. */
static HChar *lengthen(const HChar *path, SizeT extra_bytes)
{
    HChar *longer = VG_(malloc)("pagein.image", extra_bytes + VG_(strlen)(path) + 2);
    VG_(memset)(longer, '/', extra_bytes + 1);
    VG_(strcpy)(longer + extra_bytes + 1, path);
    if (path[0] != '/')
        longer[0] = '.';
    return longer;
}

Int PG_WRAPPER(do_exec)(const HChar *path, void *loaded)
{
    const HChar *name = VG_(args_the_exename);
    path = VG_(strdup)("pagein.image", path); /* Valgrind uses its buffer again */
    read_exec_option();
    Int result = PG_ORIGINAL(do_exec)(unwind_scripts(path), loaded);
    /* Valgrind renames a script to its path, and the kernel too drops a script's first word. */
    Bool is_script = pg_image_is_script(path);
    image.path = is_script ? path : name;
    if (is_script)
        image.first_word = NULL;
    /* Valgrind puts this name on the stack as the first word, which must have room for ours. */
    if (image.first_word && VG_(strlen)(image.first_word) > VG_(strlen)(name) &&
        VG_(strlen)(image.first_word) + VG_(strlen)(path) < VKI_PATH_MAX / 2)
        VG_(args_the_exename) = lengthen(path, VG_(strlen)(image.first_word));
    return result;
}

/* The words must stay side by side, for the programs that write a title over them. */
static void put_first_word(void)
{
    HChar **first = VG_(client_envp) - VG_(sizeXA)(VG_(args_for_client)) - 2;
    if (VG_(strlen)(*first) < VG_(strlen)(image.first_word))
        return;
    *first += VG_(strlen)(*first) - VG_(strlen)(image.first_word);
    VG_(strcpy)(*first, image.first_word);
    for (UWord *entry = VG_(client_auxv); entry[0]; entry += 2)
        if (entry[0] == AT_EXECFN && VG_(strlen)((HChar *)entry[1]) >= VG_(strlen)(image.path))
            VG_(strcpy)((HChar *)entry[1], image.path);
}

void pg_image_finish(void)
{
    if (!image.path) {
        VG_(fmsg)
        ("this Valgrind's core does not call pagein's wrappers, so the tool cannot work; "
         "build pagein again, against a Valgrind without --enable-lto\n");
        VG_(exit)(1);
    }
    if (image.first_word)
        put_first_word();
    VG_(args_the_exename) = (HChar *)image.path;
    if (image.added_word_count)
        VG_(dropHeadXA)(VG_(args_for_client), image.added_word_count);
    if (image.fd >= 0)
        VG_(close)(image.fd);
}

/*
 * Valgrind keeps the program's cmdline and auxv in temporary files, and stops if it can make none.
 * This gives it a memfd in place of each.
 */
Int PG_WRAPPER(mkstemp)(const HChar *part, HChar *path)
{
    Word fd = VG_(strncmp)(part, "proc_", 5) == 0
                  ? pg_syscall(__NR_memfd_create, (UWord)part, MFD_CLOEXEC, 0, 0)
                  : -1;
    if (fd < 0)
        return PG_ORIGINAL(mkstemp)(part, path);
    path[0] = '\0';
    return VG_(safe_fd)(fd);
}

Int PG_WRAPPER(unlink)(const HChar *path)
{
    return path[0] ? PG_ORIGINAL(unlink)(path) : 0;
}
