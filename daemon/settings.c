#include "daemon/settings.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <uv.h>

#include "core/error.h"
#include "core/parse.h"
#include "host/workers.h"
#include "proto/channel.h"

static const struct setting {
    const char *name;
    enum { LIST, TEXT, PATH, SECRET, SWITCH, COUNT, SIZE } kind;
    size_t offset;
    enum { RESTART, RELOAD } applied;
    const char *fallback;
    int64_t least, most;
    const char *help;
} table[] = {
#define SETTING_ROW(field, name, kind, ...) {name, kind, offsetof(td_settings, field), __VA_ARGS__},
    TD_SETTINGS(SETTING_ROW)
#undef SETTING_ROW
};

static const struct setting *find(const char *name)
{
    for (size_t i = 0; i < TD_COUNT(table); i++)
        if (strcmp(table[i].name, name) == 0)
            return &table[i];
    return NULL;
}

static void *field_of(const td_settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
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

static td_code set_number(const struct setting *setting, _Atomic int64_t *field, const char *value,
                          td_error *error)
{
    int64_t number;
    if (!(setting->kind == SIZE ? td_parse_size : td_parse_integer)(value, &number))
        return td_invalid(error, "%s is %s; it must be %s", setting->name, td_quote(value).text,
                          setting->kind == SIZE ? "a size such as 512M or 2G" : "a whole number");
    if (number < setting->least || number > setting->most)
        return td_invalid(error, "%s is %s; it must be at %s %" PRId64, setting->name,
                          td_quote(value).text, number < setting->least ? "least" : "most",
                          td_clamp(number, setting->least, setting->most));
    *field = number;
    return TD_OK;
}

td_code td_settings_set(td_settings *settings, const char *name, const char *value, td_error *error)
{
    const struct setting *setting = find(name);
    if (!setting)
        return td_invalid(error, "there is no setting %s", td_quote(name).text);
    void *field = field_of(settings, setting);
    switch (setting->kind) {
    case LIST: return append_text(field, value, error);
    case TEXT:
    case PATH:
    case SECRET: return set_text(field, value, error);
    case SWITCH: return set_number(setting, field, strcmp(value, "no") ? "1" : "0", error);
    default: return set_number(setting, field, value, error);
    }
}

td_code td_settings_init(td_settings *settings, td_error *error)
{
    *settings = (td_settings){0};
    for (size_t i = 0; i < TD_COUNT(table); i++)
        if (table[i].fallback)
            TD_TRY(td_settings_set(settings, table[i].name, table[i].fallback, error));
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

td_code td_settings_complete(td_settings *settings, td_error *error)
{
    if (settings->threads == 0)
        settings->threads = td_processor_count();
    const uint64_t total = uv_get_total_memory(), limit = uv_get_constrained_memory();
    const int64_t half = (int64_t)((limit > 0 && limit < total ? limit : total) / 2);
    if (settings->memory == 0)
        settings->memory = half;
    if (settings->max_shared == 0)
        settings->max_shared = half;
    if (settings->max_store == 0)
        settings->max_store = settings->memory / 4 * 3;

    char text[2 * PATH_MAX];
    if (settings->listen.count == 0) {
        const char *runtime = getenv("XDG_RUNTIME_DIR");
        snprintf(text, sizeof text, TD_UNIX_PREFIX "%s/" TD_USER_SOCKET_NAME,
                 runtime ? runtime : "");
        TD_TRY(append_text(&settings->listen,
                           runtime && *runtime ? text : TD_UNIX_PREFIX TD_SYSTEM_SOCKET, error));
    }
    if (!settings->plugin_dir) {
        TD_AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
        if (!program)
            return td_invalid(error, "cannot tell where tensord is installed; set plugin-dir");
        snprintf(text, sizeof text, "%s/%s", dirname(program), TD_PLUGINS_FROM_BIN);
        TD_TRY(set_text(&settings->plugin_dir, text, error));
    }
    return choose_cache_dir(settings, error);
}

void td_settings_clear(td_settings *settings)
{
    for (size_t i = 0; i < TD_COUNT(table); i++) {
        if (table[i].kind >= TEXT && table[i].kind <= SECRET)
            free(*(char **)field_of(settings, &table[i]));
        if (table[i].kind == LIST) {
            td_text_list *list = field_of(settings, &table[i]);
            while (list->count > 0)
                free(list->at[--list->count]);
            free(list->at);
        }
    }
    *settings = (td_settings){0};
}

const char *td_settings_text(const td_settings *settings, const char *name)
{
    const struct setting *setting = find(name);
    return setting && (setting->kind == TEXT || setting->kind == PATH)
               ? *(char **)field_of(settings, setting)
               : NULL;
}

const char *td_setting_name(size_t index)
{
    return index < TD_COUNT(table) ? table[index].name : NULL;
}

void td_settings_print_help(FILE *stream)
{
    static const char *const arguments[] = {
        [LIST] = "TEXT",     [TEXT] = "TEXT", [PATH] = "DIR", [SECRET] = "FILE",
        [SWITCH] = "yes|no", [COUNT] = "N",   [SIZE] = "SIZE"};
    for (const struct setting *s = table; s < table + TD_COUNT(table); s++) {
        fprintf(stream, "  --%s %s\n        %s", s->name, arguments[s->kind], s->help);
        if (s->fallback)
            fprintf(stream, " (%s)", s->fallback);
        fputc('\n', stream);
    }
}
