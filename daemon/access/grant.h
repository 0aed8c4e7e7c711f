/* What a credential proves. */
#pragma once

#include <time.h>

#include "daemon/caller.h"

#define TD_NEVER INT64_MAX

typedef struct td_grant {
    td_identity identity;
    int64_t expires; /* in seconds since 1970, or TD_NEVER */
    char name[96];   /* for people: printable ASCII, and maybe cut short */
} td_grant;

#define TD_STRANGER ((td_grant){{TD_ANONYMOUS}, TD_NEVER, "anonymous"})

typedef struct td_date {
    char text[32];
} td_date;

static inline td_date td_format_date(int64_t seconds)
{
    td_date date = {""};
    struct tm parts;
    if (gmtime_r(&(time_t){seconds}, &parts))
        strftime(date.text, sizeof date.text, "%FT%TZ", &parts);
    return date;
}
