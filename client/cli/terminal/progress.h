/* A progress bar on standard error, if that is a terminal and the work lasts. For the main thread.
 */
#pragma once

#include <stdint.h>

/* With nothing to count, the bar only shows the time. */
void progress_start(void);

/* `total` is 0 if it is not known. Lets a hidden bar return. */
void progress_count(const char *unit, uint64_t done, uint64_t total);

/* Call this before printing. */
void progress_hide(void);

void progress_stop(void);

/* For a signal handler. */
void progress_erase(void);
