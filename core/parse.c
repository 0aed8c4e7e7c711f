#include "core/parse.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *after_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

bool td_parse_integer(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && errno == 0 && !*after_spaces(end);
}

bool td_parse_real(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && isfinite(*value) && !*after_spaces(end);
}

bool td_parse_size(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    const char *unit = after_spaces(end);
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        size = ldexp(size, 10 * (int)(prefix - prefixes + 1));
        unit += tolower((unsigned char)unit[1]) == 'i' ? 2 : 1;
    }
    if (end == text || (*unit && strcasecmp(unit, "b") != 0) || !(size >= 0 && size < 0x1p62))
        return false;
    *bytes = (int64_t)size;
    return true;
}
