/* Ctrl-C. SIGINT, SIGTERM and SIGHUP set one process-wide flag that long work polls, so that it
 * can keep what is finished. A second signal ends the process at once. */
#pragma once

void interrupt_install(void);
bool interrupt_requested(void);

/* Readable from the first signal on, for poll(); -1 before interrupt_install. */
int interrupt_fd(void);
