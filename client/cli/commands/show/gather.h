/* A few elements of a tensor that may be large and far away. */
#pragma once

#include <tensord/client.h>

typedef struct specimen {
    td_input input; /* its tensor has the spec, and data unless it is resident */
    td_client *client;
    int64_t first; /* where its views begin, among the resident tensor's elements */
} specimen;

/* Elements at equal steps, by their flat index. */
typedef struct run {
    int64_t first, count, step;
} run;

/* Fills `to` with the runs, one after another. Only they travel. */
td_code gather(const specimen *from, const run *runs, size_t count, void *to, td_error *error);
