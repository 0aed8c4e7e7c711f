/* What a child says when it has started, made safe to use. */
#include <string.h>

#include "core/error.h"
#include "daemon/backends/child.h"

void td_clean_text(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = *text == '\n' ? ' ' : '?';
}

td_code td_take_greeting(td_backend *backend, td_greeting *greeting, td_error *error)
{
    td_clean_text(greeting->error.message, sizeof greeting->error.message);
    if (greeting->error.code != TD_OK)
        return td_fail(error, TD_UNAVAILABLE, "%s",
                       *greeting->error.message ? greeting->error.message : "it failed to open");
    if (greeting->device_count < td_max(backend->device_count, 1) ||
        greeting->device_count > TD_MOST_GREETED)
        return td_fail(error, TD_UNAVAILABLE, "it has lost a device; restart tensord");
    for (int i = 0; i < greeting->device_count; i++) {
        td_device *facts = &greeting->devices[i];
        td_clean_text(facts->name, sizeof facts->name);
        td_clean_text(facts->description, sizeof facts->description);
        facts->kind = (td_device_kind)td_min((unsigned)facts->kind, TD_DEVICE_EMULATED);
        facts->host_memory = *(const char *)&facts->host_memory != 0;
        facts->concurrency = (int32_t)td_clamp(facts->concurrency, 0, 256);
        if (i == backend->device_count)
            TD_TRY(td_backend_add_device(backend, facts, error));
        else if (strcmp(facts->name, backend->devices[i].facts.name) != 0 ||
                 facts->host_memory != backend->devices[i].facts.host_memory)
            return td_fail(error, TD_UNAVAILABLE, "its devices have changed; restart tensord");
    }
    return TD_OK;
}
