#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *td_code_name(td_code code)
{
    switch (code) {
#define CODE_CASE(name, value) \
    case TD_##name: return #name;
        TD_CODES(CODE_CASE)
#undef CODE_CASE
    }
    return "UNKNOWN";
}

void td_error_set(td_error *error, td_code code, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    error->code = code;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void td_error_prefix(td_error *error, const char *format, ...)
{
    if (!error)
        return;
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);

    const td_error cause = *error;
    td_error_set(error, cause.code, "%s: %s", context, cause.message);
}

td_quoted td_quote(const char *text)
{
    td_quoted quoted = {"\""};
    char *next = quoted.text + 1;
    const char *const full = quoted.text + sizeof quoted.text - sizeof "\\xff...\"";
    for (; *text && next < full; text++) {
        const unsigned char byte = (unsigned char)*text;
        if (byte == '"' || byte == '\\')
            next += sprintf(next, "\\%c", byte);
        else
            next += sprintf(next, byte < ' ' || byte > '~' ? "\\x%02x" : "%c", byte);
    }
    sprintf(next, "%s\"", *text ? "..." : "");
    return quoted;
}
