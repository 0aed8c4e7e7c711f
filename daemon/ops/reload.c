#include "daemon/ops/reload.h"

td_code td_reload(td_settings *running, td_access *access, const td_command_line *line,
                  td_error *error)
{
    const td_setting *const end = td_setting_table + TD_SETTING_COUNT;
    TD_CLEANUP(td_config_clear) td_config fresh = {0};
    TD_TRY(td_config_load(&fresh, line, running, error));

    /* A port cannot change how it is guarded, and no one may be left believing that it has. */
    for (const td_setting *s = td_setting_table; s < end; s++)
        if (s->kind == TD_AS_SECRET && td_setting_needs_restart(s, running, &fresh.settings))
            return td_fail(error, TD_FAILED_PRECONDITION, "adding or removing %s needs a restart",
                           s->name);

    td_log_set_level(fresh.log_level);
    td_settings_update(running, &fresh.settings);
    td_access_renew(access, &fresh.credentials);
    for (const td_setting *s = td_setting_table; s < end; s++)
        if (td_setting_needs_restart(s, running, &fresh.settings))
            td_log_event(TD_LOG_WARNING, "restart-needed", s->name,
                         "%s has changed, and needs a restart to take effect", s->name);
    return TD_OK;
}
