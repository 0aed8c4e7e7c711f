#include "daemon/ops/config.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "core/error.h"
#include "core/spelling.h"
#include "daemon/ini_text.h"
#include "daemon/rpc/listener.h"
#include "proto/text_file.h"

typedef struct reading {
    td_settings *settings;
    const td_command_line *line;
    bool seen[TD_SETTING_COUNT];
} reading;

static const char *nearest_name(const char *typed)
{
    const char *nearest = "";
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < TD_SETTING_COUNT; i++) {
        const char *name = td_setting_table[i].name;
        const int64_t distance =
            td_edit_distance(typed, (int)strlen(typed), name, (int)strlen(name));
        nearest = distance < least ? name : nearest;
        least = td_min(least, distance);
    }
    return nearest;
}

static bool has_flag(const td_command_line *line, const td_setting *setting)
{
    for (size_t i = 0; i < line->flag_count; i++)
        if (line->flags[i].setting == setting)
            return true;
    return false;
}

static td_code take_setting(void *state, const char *name, const char *value, td_error *error)
{
    reading *r = state;
    const td_setting *setting = td_setting_named(name);
    if (!setting)
        return td_invalid(error, "there is no setting %s; the nearest is %s", td_quote(name).text,
                          nearest_name(name));
    bool *seen = &r->seen[setting - td_setting_table];
    if (*seen && setting->kind != TD_AS_LIST)
        return td_invalid(error, "%s is set on an earlier line too", name);
    *seen = true;

    const char *file = r->line->config_file, *slash = strrchr(file, '/');
    const bool is_path = setting->kind == TD_AS_PATH || setting->kind == TD_AS_SECRET;
    const int folder_bytes =
        is_path && slash && *value && *value != '/' ? (int)(slash + 1 - file) : 0;
    char *placed;
    if (asprintf(&placed, "%.*s%s", folder_bytes, file, value) < 0)
        return td_out_of_memory(error);
    TD_CLEANUP(td_settings_clear) td_settings overridden = {0};
    const td_code code = td_settings_set(has_flag(r->line, setting) ? &overridden : r->settings,
                                         setting, placed, error);
    free(placed);
    return code;
}

td_code td_config_parse(td_settings *settings, const td_command_line *line, const char *text,
                        td_error *error)
{
    return td_ini_parse(line->config_file, text, take_setting, &(reading){settings, line}, error);
}

/* A pipe would now be empty, and so withdraw all that it had given, or would block the loop. */
static td_code check_rereadable(const char *name, const char *path, td_error *error)
{
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return td_invalid(error, "%s is a pipe, which can be read only once", name);
    return TD_OK;
}

td_code td_config_load(td_config *config, const td_command_line *line, const td_settings *running,
                       td_error *error)
{
    td_settings *settings = &config->settings;
    TD_TRY(td_settings_init(settings, error));
    if (running)
        TD_TRY(check_rereadable("config", line->config_file, error));
    if (line->config_file) {
        TD_AUTO_FREE char *text = NULL;
        TD_TRY(td_read_text_file("config", line->config_file, &text, error));
        TD_TRY(td_config_parse(settings, line, text, error));
    }
    for (size_t i = 0; i < line->flag_count; i++)
        TD_TRY(td_settings_set(settings, line->flags[i].setting, line->flags[i].value, error));
    TD_TRY(td_settings_complete(settings, running, error));
    if (!td_log_level_named(settings->log_level, &config->log_level))
        return td_invalid(error, "log-level is %s; it must be error, warning, info or debug",
                          td_quote(settings->log_level).text);
    for (const td_setting *s = td_setting_table; running && s < td_setting_table + TD_SETTING_COUNT;
         s++)
        if (s->kind == TD_AS_SECRET)
            TD_TRY(check_rereadable(s->name, td_setting_text(s, settings), error));
    TD_TRY(td_credentials_load(&config->credentials, settings, error));
    /* Looking a name up may block, and a reload opens no socket. */
    return running ? TD_OK : td_check_addresses(settings, error);
}

static td_code check_folder(const char *name, const char *path, td_error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return td_invalid(error, "cannot read %s %s: %s", name, td_quote(path).text,
                          strerror(errno));
    closedir(folder);
    return TD_OK;
}

td_code td_config_check_folders(const td_config *config, td_error *error)
{
    if (config->settings.models)
        TD_TRY(check_folder("models", config->settings.models, error));
    return check_folder("plugin-dir", config->settings.plugin_dir, error);
}

void td_config_clear(td_config *config)
{
    td_credentials_clear(&config->credentials);
    td_settings_clear(&config->settings);
}
