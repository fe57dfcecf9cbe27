/* Finds Python's interpreter among the binaries that processes map. */
#pragma once

#include "lib/symbols/python.h"
#include "probe/track/catcher.h"

/*
 * Returns whether the binary `elf`, whose code is mapped at `area`, holds an interpreter whose
 * frames can be read. If it does, `layout` gets its addresses in that process. For any other
 * interpreter, this tells the user, once. Any thread may call it.
 */
gboolean probe_python_find(const PgProcArea *area, Elf *elf, PgPythonLayout *layout);

/* Returns a listener for a recorder that cannot read Python's frames, which says so once. */
ProbeCodeListener probe_python_apology(void);
