#include "agent/tool/monitor.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_gdbserver.h>

#include "agent/include/pagein.h"
#include "agent/tool/code/calls.h"
#include "agent/tool/code/segment.h"
#include "agent/tool/record.h"

#define MAX_WORD_BYTES 32
#define MAX_MARK_BYTES 1024

static void print_help(void)
{
    VG_(gdb_printf)
    ("\npagein monitor commands:\n"
     "  mark NAME : put a mark in the recording, for `pagein report --from` and `--until`\n"
     "  reset     : make every page fresh, so that its next access is a first touch\n"
     "  counts    : show this process's counts so far\n\n");
}

static void mark(const HChar *name, SizeT length)
{
    /* The calls so far go first, so that a filter which ends at this mark has them all. */
    pg_calls_flush();
    pg_record((RingRecord){.type = RECORD_MARK}, name, VG_MIN(length, MAX_MARK_BYTES));
}

static SizeT readable_length(const HChar *name)
{
    SizeT length = 0;
    while (length < MAX_MARK_BYTES &&
           VG_(am_is_valid_for_client)((Addr)name + length, 1, VKI_PROT_READ) && name[length])
        length++;
    return length;
}

static void reset(void)
{
    pg_segments_forget_all();
    pg_record((RingRecord){.type = RECORD_FORGET, .other = ~0ULL}, NULL, 0);
}

static void print_counts(void)
{
    VG_(gdb_printf)("touches: %llu\ninstructions: %llu\n", pg_touch_count, pg_instructions);
}

static const HChar *skip_spaces(const HChar *text)
{
    while (VG_(isspace)(*text))
        text++;
    return text;
}

static Bool serve_command(const HChar *command)
{
    HChar word[MAX_WORD_BYTES] = "";
    const HChar *rest = skip_spaces(command);
    for (SizeT i = 0; *rest && !VG_(isspace)(*rest) && i + 1 < sizeof word; i++)
        word[i] = *rest++;
    rest = skip_spaces(rest);

    switch (VG_(keyword_id)("help mark reset counts", word, kwd_report_duplicated_matches)) {
    case -1:
        return False;
    case 0:
        print_help();
        break;
    case 1:
        if (*rest)
            mark(rest, VG_(strlen)(rest));
        else
            VG_(gdb_printf)("mark needs a name, as in: mark start-up done\n");
        break;
    case 2:
        reset();
        break;
    case 3:
        print_counts();
        break;
    default: /* ambiguous, and Valgrind has said so */
        break;
    }
    return True;
}

Bool pg_monitor_serve(ThreadId thread __attribute__((unused)), UWord *arguments, UWord *result)
{
    const HChar *text = (const HChar *)arguments[1];
    if (arguments[0] == PAGEIN_REQUEST_MARK) {
        mark(text, readable_length(text));
    } else if (arguments[0] == PAGEIN_REQUEST_FORGET) {
        reset();
    } else if (arguments[0] == VG_USERREQ__GDB_MONITOR_COMMAND) {
        *result = serve_command(text);
        return *result;
    } else {
        return False;
    }
    *result = 0;
    return True;
}
