#include "lib/symbols/demangle.h"

#include <pthread.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* Without this, libiberty.h declares its own basename(). */
#include <libiberty/demangle.h>

#include "lib/symbols/file.h"

/* Back-references let a short name expand exponentially, so the output is what must be bounded. */
#define LEAST_LIMIT_BYTES (1u << 16)
#define MAX_GROWTH 256

/*
 * libiberty keeps its tables on the stack, and by default refuses a name of over 1,024 bytes for
 * that reason. A longer one is therefore demangled on a thread with a stack that is large enough.
 */
#define MAX_SHORT_NAME_BYTES 1024
#define MAX_NAME_BYTES (1u << 18)
#define STACK_BYTES_PER_BYTE 1024
#define SPARE_STACK_BYTES (4u << 20)

typedef struct {
    const char *name;
    size_t name_bytes;
    GString *text;
    gboolean is_done;
    jmp_buf too_long;
} Job;

static void append(const char *piece, size_t size_bytes, void *data)
{
    Job *job = data;
    if (job->text->len + size_bytes > MAX(LEAST_LIMIT_BYTES, MAX_GROWTH * job->name_bytes))
        longjmp(job->too_long, 1);
    g_string_append_len(job->text, piece, (gssize)size_bytes);
}

static void *run(void *data)
{
    Job *job = data;
    const int options = DMGL_PARAMS | DMGL_ANSI;
    if (setjmp(job->too_long))
        return NULL;
    /* Rust's older names are valid C++ names too, so Rust is asked first. */
    job->is_done = rust_demangle_callback(job->name, options, append, job);
    if (!job->is_done) {
        g_string_truncate(job->text, 0);
        job->is_done =
            cplus_demangle_v3_callback(job->name, options | DMGL_NO_RECURSE_LIMIT, append, job);
    }
    return NULL;
}

static void run_on_large_stack(Job *job)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes,
                              SPARE_STACK_BYTES + STACK_BYTES_PER_BYTE * job->name_bytes);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run, job) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

char *pg_demangle(const char *name)
{
    if (!g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_R"))
        return g_strdup(name);
    const char *suffix = g_str_has_suffix(name, PG_STUB_SUFFIX) ? PG_STUB_SUFFIX : "";
    g_autofree char *mangled = g_strndup(name, strlen(name) - strlen(suffix));
    Job job = {.name = mangled, .name_bytes = strlen(mangled), .text = g_string_new(NULL)};
    if (job.name_bytes <= MAX_SHORT_NAME_BYTES)
        run(&job);
    else if (job.name_bytes <= MAX_NAME_BYTES)
        run_on_large_stack(&job);
    if (!job.is_done)
        g_string_assign(job.text, mangled);
    return g_string_free(g_string_append(job.text, suffix), FALSE);
}
