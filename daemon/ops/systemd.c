#include "daemon/ops/systemd.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "host/log.h"

static void send_entry(int priority, const char *event, const char *subject, const char *line)
{
    /* The first NULL ends the fields. */
    sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority, "SYSLOG_IDENTIFIER=tensord",
                    event ? "TENSORD_EVENT=%s" : NULL, event, subject ? "TENSORD_SUBJECT=%s" : NULL,
                    subject, NULL);
}

void td_systemd_use_journal(void)
{
    td_log_use_journal(send_entry);
}

void td_notify_ready(const char *status)
{
    char line[512];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(status, "\n"), status);
    sd_notifyf(0, "READY=1\nSTATUS=%s", line);
}

void td_notify_reloading(void)
{
    sd_notifyf(0, "RELOADING=1\nSTATUS=Reloading\nMONOTONIC_USEC=%" PRId64, td_now_ns() / 1000);
}

void td_notify_stopping(int64_t drain_seconds)
{
    enum { SECONDS_TO_EXIT = 10 };
    sd_notifyf(0, "STOPPING=1\nSTATUS=Draining\nEXTEND_TIMEOUT_USEC=%" PRId64,
               (drain_seconds + SECONDS_TO_EXIT) * 1000000);
}
