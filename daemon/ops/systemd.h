/* What the daemon tells systemd. Without it, these do nothing. */
#pragma once

#include <stdint.h>

void td_systemd_use_journal(void);

/* Also ends a reload. */
void td_notify_ready(const char *status);

void td_notify_reloading(void);
void td_notify_stopping(int64_t drain_seconds);
