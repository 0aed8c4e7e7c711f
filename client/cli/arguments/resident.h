/* Resident tensors as a command line names them: @frames, @frames[3, 1:5], @x.reshape(2, -1). */
#pragma once

#include <tensord/graph.h>

typedef struct resident_reference {
    char name[TD_MAX_NAME + 1];
    td_view views[TD_MAX_VIEWS];
    size_t view_count;
} resident_reference;

/* `text` is what follows the @. */
td_code parse_resident(const char *text, resident_reference *reference, td_error *error);
