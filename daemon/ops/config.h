/* Settings from the command line and the config file, with the secrets that they name. */
#pragma once

#include "daemon/access/credentials.h"
#include "daemon/settings.h"
#include "host/log.h"

typedef struct td_flag {
    const td_setting *setting;
    const char *value;
} td_flag;

/* What a reload reads again. */
typedef struct td_command_line {
    const char *config_file; /* may be NULL */
    td_flag *flags;
    size_t flag_count;
} td_command_line;

typedef struct td_config {
    td_settings settings;
    td_credentials credentials;
    td_log_level log_level;
} td_config;

/* Takes a zeroed config; clear it even if this fails. `running` is NULL but on a reload. A setting
 * that has a flag is not taken from the file. */
td_code td_config_load(td_config *config, const td_command_line *line, const td_settings *running,
                       td_error *error);

/* Applies the text of the command line's config file to initialised settings. */
td_code td_config_parse(td_settings *settings, const td_command_line *line, const char *text,
                        td_error *error);

/* Finds, without starting anything, the mistakes that would otherwise show at start-up. */
td_code td_config_check_folders(const td_config *config, td_error *error);

void td_config_clear(td_config *config);
