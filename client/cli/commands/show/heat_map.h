/* A plane of a tensor as a picture. */
#pragma once

#include "client/cli/commands/show/gather.h"

typedef struct heat_map {
    td_tensor picture; /* uint8 (height, width, 3) */
    char slice[sizeof(td_shape_string)];
    double low, high; /* the values of the darkest and the lightest colour */
    int64_t steps[2]; /* between the rows, and the columns, that are drawn */
} heat_map;

/* `slice` has an index or a colon for each leading axis, as in "0,:,:,2", or is NULL. Free the
 * picture with td_tensor_destroy, even if this fails. */
td_code draw_heat_map(const specimen *s, bool is_image, const char *slice, heat_map *map,
                      td_error *error);
