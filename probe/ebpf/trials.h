/* Finds out what the kernel allows by loading tiny programs: no version or setting tells that. */
#pragma once

#include <bpf/btf.h>
#include <glib.h>

/* These two each load a program of their kind. They return 0, or the errno of the refusal. */
int probe_try_tracepoint_program(void);
int probe_try_function_program(int function_id);

/* Returns whether every kind of program that we load may call bpf_rdonly_cast(). */
gboolean probe_try_cast(const struct btf *kernel);
