/* `pagein-probe --check`: what can be recorded here, what cannot, and what would help. */
#pragma once

#include "probe/recorder.h"

/*
 * Tries the mode that was asked for, or every mode if that is PROBE_MODE_AUTO, and prints the
 * results on stdout. Returns 0 if one of those modes works, and 1 otherwise.
 */
int probe_check(ProbeRequest request);
