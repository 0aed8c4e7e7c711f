/* The names of an enumeration's values, from a table whose entry 0 is for unknown ones. */
#pragma once

#include <strings.h>

#define TD_NAME_ENTRY(id, name) name,

static inline const char *td_name_of(const char *const *names, unsigned end, unsigned value)
{
    return names[value < end ? value : 0];
}

/* In either letter case; 0 for an unknown name. */
static inline unsigned td_value_named(const char *const *names, unsigned end, const char *name)
{
    unsigned value = end - 1;
    while (value > 0 && strcasecmp(name, names[value]) != 0)
        value--;
    return value;
}
