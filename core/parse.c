#include "core/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/error.h"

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

bool td_parse_seconds(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    char *end;
    const double count = strtod(text, &end);
    for (size_t i = 0; end != text && i < TD_COUNT(units); i++)
        if (strcasecmp(after_spaces(end), units[i].name) == 0)
            return isfinite(*seconds = count * units[i].seconds);
    return false;
}

#define DTYPE_WORD(id, name, size, kind) " " name
#define MODE_WORD(id, name) " " name

const char *td_parse_dtype(const char *text, td_dtype *dtype)
{
    *dtype = td_dtype_from_name(text);
    return *dtype ? NULL : "one of" TD_DTYPES(DTYPE_WORD);
}

const char *td_parse_layout(const char *text, td_layout *layout)
{
    *layout = strcasecmp(text, "nhwc") == 0 ? TD_NHWC : TD_NCHW;
    return *layout == TD_NHWC || strcasecmp(text, "nchw") == 0 ? NULL : "nchw or nhwc";
}

const char *td_parse_pool_mode(const char *text, td_pool_mode *mode)
{
    *mode = td_pool_mode_from_name(text);
    return *mode ? NULL : "max, avg, l2 or lp";
}

const char *td_parse_reduce_mode(const char *text, td_reduce_mode *mode)
{
    *mode = td_reduce_mode_from_name(text);
    return *mode ? NULL : "one of" TD_REDUCE_MODES(MODE_WORD);
}

const char *td_parse_contract_mode(const char *text, td_reduce_mode *mode)
{
    *mode = td_reduce_mode_from_name(text);
    return *mode && *mode <= TD_REDUCE_MAX ? NULL : "sum, product, all, any or max";
}

td_padding td_padding_from_name(const char *name)
{
    if (strcasecmp(name, "same") == 0)
        return TD_PAD_SAME;
    return strcasecmp(name, "same-lower") == 0 ? TD_PAD_SAME_LOWER : TD_PAD_EXPLICIT;
}

td_code td_pool_set_pads(td_pool *pool, const td_pads *pads, const char *field, td_error *error)
{
    const int64_t axes = pool->kernel.count, count = pads->count;
    const bool has_ends = axes > 0 && count == 2 * axes;
    if (axes > 0 && count > 1 && count != axes && !has_ends)
        return td_invalid(error,
                          "%s has %" PRId64 " values; with this kernel it must have %s%" PRId64
                          " or %" PRId64,
                          field, count, axes > 1 ? "1, " : "", axes, 2 * axes);
    pool->padding = pads->padding;
    pool->pad_begin.count = pool->pad_end.count = has_ends ? axes : td_min(count, TD_MAX_SPATIAL);
    for (int i = 0; i < pool->pad_begin.count; i++) {
        pool->pad_begin.at[i] = pads->at[i];
        pool->pad_end.at[i] = pads->at[has_ends ? axes + i : i];
    }
    return TD_OK;
}
