#include "daemon/settings.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "core/error.h"
#include "core/parse.h"
#include "daemon/machine.h"
#include "daemon/paths.h"
#include "host/workers.h"
#include "proto/channel.h"

const td_setting td_setting_table[TD_SETTING_COUNT] = {
#define SETTING_ROW(field, name, kind, applied, ...) \
    {name, TD_AS_##kind, offsetof(td_settings, field), TD_ON_##applied, __VA_ARGS__},
    TD_SETTINGS(SETTING_ROW)
#undef SETTING_ROW
};

static const td_setting *const table_end = td_setting_table + TD_SETTING_COUNT;

const td_setting *td_setting_named(const char *name)
{
    for (const td_setting *s = td_setting_table; s < table_end; s++)
        if (strcmp(s->name, name) == 0)
            return s;
    return NULL;
}

static void *field_of(const td_settings *settings, const td_setting *setting)
{
    return (char *)settings + setting->offset;
}

static bool is_number(const td_setting *setting)
{
    return setting->kind >= TD_AS_SWITCH;
}

static _Atomic int64_t *number_of(const td_settings *settings, const td_setting *setting)
{
    return field_of(settings, setting);
}

/* A single text is a list of one, or of none. */
static td_text_list texts_of(const td_settings *settings, const td_setting *setting)
{
    char **text = field_of(settings, setting);
    return setting->kind == TD_AS_LIST ? *(td_text_list *)field_of(settings, setting)
                                       : (td_text_list){*text != NULL, text};
}

static td_code set_text(char **field, const char *value, td_error *error)
{
    free(*field);
    *field = strdup(value);
    return *field ? TD_OK : td_out_of_memory(error);
}

static td_code append_text(td_text_list *list, const char *value, td_error *error)
{
    char **grown = reallocarray(list->at, list->count + 1, sizeof *grown);
    if (!grown)
        return td_out_of_memory(error);
    list->at = grown;
    grown[list->count] = NULL;
    return set_text(&grown[list->count++], value, error);
}

static td_code set_number(const td_setting *setting, _Atomic int64_t *field, const char *value,
                          td_error *error)
{
    int64_t number;
    if (!(setting->kind == TD_AS_SIZE ? td_parse_size : td_parse_integer)(value, &number))
        return td_invalid(error, "%s is %s; it must be %s", setting->name, td_quote(value).text,
                          setting->kind == TD_AS_SIZE ? "a size such as 512M or 2G"
                                                      : "a whole number");
    if (number < setting->least || number > setting->most)
        return td_invalid(error, "%s is %s; it must be at %s %" PRId64, setting->name,
                          td_quote(value).text, number < setting->least ? "least" : "most",
                          td_clamp(number, setting->least, setting->most));
    *field = number;
    return TD_OK;
}

static td_code set_switch(const td_setting *setting, _Atomic int64_t *field, const char *value,
                          td_error *error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (int i = 0; i < (int)TD_COUNT(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *field = i % 2;
            return TD_OK;
        }
    }
    return td_invalid(error, "%s is %s; it must be yes or no", setting->name, td_quote(value).text);
}

td_code td_settings_set(td_settings *settings, const td_setting *setting, const char *value,
                        td_error *error)
{
    void *field = field_of(settings, setting);
    switch (setting->kind) {
    case TD_AS_LIST: return append_text(field, value, error);
    case TD_AS_TEXT: return set_text(field, value, error);
    case TD_AS_PATH:
    case TD_AS_SECRET:
        return *value ? set_text(field, value, error)
                      : td_invalid(error, "%s is empty; it must be a path", setting->name);
    case TD_AS_SWITCH: return set_switch(setting, field, value, error);
    default: return set_number(setting, field, value, error);
    }
}

td_code td_settings_init(td_settings *settings, td_error *error)
{
    *settings = (td_settings){0};
    for (const td_setting *s = td_setting_table; s < table_end; s++)
        if (s->fallback)
            TD_TRY(td_settings_set(settings, s, s->fallback, error));
    return TD_OK;
}

static td_code find_credentials(td_settings *settings, td_error *error)
{
    const char *folder = getenv("CREDENTIALS_DIRECTORY");
    for (const td_setting *s = td_setting_table; folder && s < table_end; s++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, s->name);
        if (s->kind == TD_AS_SECRET && texts_of(settings, s).count == 0 && access(path, F_OK) == 0)
            TD_TRY(td_settings_set(settings, s, path, error));
    }
    return TD_OK;
}

static td_code choose_cache_dir(td_settings *settings, td_error *error)
{
    static const char *const places[][2] = {
        {"CACHE_DIRECTORY", ""}, {"XDG_CACHE_HOME", "/tensord"}, {"HOME", "/.cache/tensord"}};
    for (size_t i = 0; !settings->cache_dir && i < TD_COUNT(places); i++) {
        const char *folder = getenv(places[i][0]);
        if (folder && *folder && asprintf(&settings->cache_dir, "%s%s", folder, places[i][1]) < 0)
            return td_out_of_memory(error);
    }
    return TD_OK;
}

static td_code choose_plugin_dir(td_settings *settings, td_error *error)
{
    char folder[2 * PATH_MAX];
    TD_AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return td_invalid(error, "cannot tell where tensord is installed; set plugin-dir");
    snprintf(folder, sizeof folder, "%s/%s", dirname(program), TD_PLUGINS_FROM_BIN);
    return set_text(&settings->plugin_dir, folder, error);
}

td_code td_settings_complete(td_settings *settings, const td_settings *running, td_error *error)
{
    if (settings->threads == 0)
        settings->threads = td_processor_count();
    const int64_t half = td_machine_memory() / 2;
    if (settings->memory == 0)
        settings->memory = half;
    if (settings->max_shared == 0)
        settings->max_shared = half;
    if (settings->max_store == 0)
        settings->max_store = (running ? running : settings)->memory / 4 * 3;

    /* After an upgrade, the running program's file is gone. */
    if (!settings->plugin_dir)
        TD_TRY(running ? set_text(&settings->plugin_dir, running->plugin_dir, error)
                       : choose_plugin_dir(settings, error));
    TD_TRY(choose_cache_dir(settings, error));
    return find_credentials(settings, error);
}

void td_settings_clear(td_settings *settings)
{
    for (const td_setting *s = td_setting_table; s < table_end; s++) {
        if (is_number(s))
            continue;
        const td_text_list texts = texts_of(settings, s);
        for (size_t i = 0; i < texts.count; i++)
            free(texts.at[i]);
        if (s->kind == TD_AS_LIST)
            free(texts.at);
    }
    *settings = (td_settings){0};
}

const char *td_setting_text(const td_setting *setting, const td_settings *settings)
{
    return *texts_of(settings, setting).at;
}

const char *td_settings_text(const td_settings *settings, const char *name)
{
    const td_setting *s = td_setting_named(name);
    return s && (s->kind == TD_AS_TEXT || s->kind == TD_AS_PATH) ? td_setting_text(s, settings)
                                                                 : NULL;
}

bool td_setting_needs_restart(const td_setting *setting, const td_settings *running,
                              const td_settings *fresh)
{
    if (is_number(setting))
        return setting->applied == TD_ON_RESTART &&
               *number_of(running, setting) != *number_of(fresh, setting);
    const td_text_list old = texts_of(running, setting), new = texts_of(fresh, setting);
    bool differs = old.count != new.count;
    for (size_t i = 0; setting->applied == TD_ON_RESTART && !differs && i < old.count; i++)
        differs = strcmp(old.at[i], new.at[i]) != 0;
    return differs;
}

void td_settings_update(td_settings *running, const td_settings *fresh)
{
    for (const td_setting *s = td_setting_table; s < table_end; s++)
        if (is_number(s) && s->applied == TD_ON_RELOAD)
            *number_of(running, s) = *number_of(fresh, s);
}

void td_setting_print_help(const td_setting *s, FILE *stream)
{
    static const char *const arguments[] = {
        [TD_AS_LIST] = " TEXT",   [TD_AS_TEXT] = " TEXT", [TD_AS_PATH] = " DIR",
        [TD_AS_SECRET] = " FILE", [TD_AS_SWITCH] = "",    [TD_AS_COUNT] = " N",
        [TD_AS_SIZE] = " SIZE"};
    const bool is_address = strstr(s->help, "HOST:PORT") && s->kind <= TD_AS_TEXT;
    fprintf(stream, "  --%s%s%s\n        %s", s->name, is_address ? " ADDR" : arguments[s->kind],
            s->applied == TD_ON_RELOAD ? " *" : "", s->help);
    if (s->fallback && *s->fallback)
        fprintf(stream, " (%s)", s->fallback);
    fputc('\n', stream);
}
