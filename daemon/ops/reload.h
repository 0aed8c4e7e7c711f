/* What SIGHUP does to the settings and the credentials. */
#pragma once

#include "daemon/access/access.h"
#include "daemon/ops/config.h"

/* Applies all that a running daemon can, and logs what needs a restart; or fails, and changes
 * nothing. */
td_code td_reload(td_settings *running, td_access *access, const td_command_line *line,
                  td_error *error);
