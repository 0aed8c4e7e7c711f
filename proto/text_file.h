/* The small text files that configure a daemon or a client. */
#pragma once

#include <tensord/status.h>

enum { TD_MAX_TEXT_FILE = 16 << 20 };

/* Messages call the file `what`. The caller owns *text. */
td_code td_read_text_file(const char *what, const char *path, char **text, td_error *error);
