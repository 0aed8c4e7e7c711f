/* The daemon's loop, which owns the listeners, signals and timers. */
#pragma once

#include "daemon/settings.h"

/* Serves until told to stop, and drains. */
td_code td_daemon_run(const td_settings *settings, td_error *error);
