/* Named outputs to where --output says. */
#pragma once

#include "client/cli/options.h"

/* Without --output they are printed. With it, a single output is saved as that file, and several
 * go into that folder. Honours --json. Only the reply's outputs and steps are read. */
td_code deliver(const td_reply *reply, const options *o, td_error *error);
