/* Lets `pagein huge run --report` measure this process at its start, its peaks and its end. */
#pragma once

void watcher_start(void);

/*
 * Call before memory is given back. If the process is larger than ever, this waits for it to be
 * measured, for a second at most. It does nothing if nobody watches.
 */
void watcher_before_release(void);
