/* `pagein-probe --check`: what can be recorded here, what cannot, and what would help. */
#pragma once

#include "probe/recorder.h"

/* Prints on stdout. Returns 0 if the mode asked for works, or with PROBE_MODE_AUTO any. */
int probe_check(ProbeRequest request);
