/* Lets `pagein huge run --report` measure this process at its start, its peaks and its end. */
#pragma once

void watcher_start(void);

/* Waits to be measured, for a second at most. Does nothing if nobody watches. */
void watcher_check_in(void);
