#include "symbols/demangle.h"

#include <glib.h>
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares its own */
#include <libiberty/demangle.h>

/* Back-references let a short name expand exponentially, so the output is what must be bounded. */
#define MAX_DEMANGLED_BYTES (1u << 16)

typedef struct {
    GString *text;
    jmp_buf too_long;
} Output;

static void append(const char *piece, size_t size_bytes, void *data)
{
    Output *output = data;
    if (output->text->len + size_bytes > MAX_DEMANGLED_BYTES)
        longjmp(output->too_long, 1);
    g_string_append_len(output->text, piece, size_bytes);
}

static gboolean demangle_into(const char *name, Output *output)
{
    const int options = DMGL_PARAMS | DMGL_ANSI;
    if (setjmp(output->too_long))
        return FALSE;
    /* Rust's older names are valid C++ names too, so Rust is asked first. */
    if (rust_demangle_callback(name, options, append, output))
        return TRUE;
    g_string_truncate(output->text, 0);
    return cplus_demangle_v3_callback(name, options, append, output);
}

char *pg_demangle(const char *name)
{
    if (!g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_R"))
        return g_strdup(name);
    Output output = {.text = g_string_new(NULL)};
    if (!demangle_into(name, &output))
        g_string_assign(output.text, name);
    return g_string_free(output.text, FALSE);
}
