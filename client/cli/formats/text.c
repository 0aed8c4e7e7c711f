#include "client/cli/formats/text.h"

#include <iconv.h>
#include <stdbool.h>
#include <string.h>

#include "core/error.h"

static bool starts_with(const unsigned char *bytes, size_t size, const char *mark)
{
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

td_code text_decode(const unsigned char *bytes, size_t size, text *decoded, td_error *error)
{
    const size_t mark = starts_with(bytes, size, "\xef\xbb\xbf") ? 3 : 0;
    *decoded = (text){(const char *)bytes + mark, size - mark};
    if (!starts_with(bytes, size, "\xff\xfe") && !starts_with(bytes, size, "\xfe\xff"))
        return TD_OK;

    size_t room = size / 2 * 3;
    char *from = (char *)bytes, *to = decoded->copy = malloc(room);
    if (!to)
        return td_out_of_memory(error);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return td_fail(error, TD_UNIMPLEMENTED, "this system cannot convert UTF-16 text");
    iconv(converter, &from, &size, &to, &room);
    iconv_close(converter);
    decoded->at = decoded->copy;
    decoded->size = (size_t)(to - decoded->copy);
    return size == 0 ? TD_OK : td_invalid(error, "its UTF-16 text is damaged or truncated");
}

void text_clear(text *decoded)
{
    free(decoded->copy);
    *decoded = (text){0};
}

int64_t count_line_ends(const char *at, const char *end)
{
    enum { RUN = 128 }; /* a fixed length that a byte can count, so that it is vectorized */
    int64_t count = 0;
    for (; end - at >= RUN; at += RUN) {
        uint8_t in_run = 0;
        for (int i = 0; i < RUN; i++)
            in_run += at[i] == '\n';
        count += in_run;
    }
    while (at < end)
        count += *at++ == '\n';
    return count;
}
