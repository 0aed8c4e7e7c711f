/* The daemon's loop, which owns the listeners, signals and timers. */
#pragma once

#include "daemon/ops/config.h"

/* Serves until told to stop, and drains. Takes the config's credentials, and updates its settings
 * from the command line and its config file on SIGHUP. */
td_code td_daemon_run(td_config *config, const td_command_line *line, td_error *error);
