#include "proto/text_file.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

/* NULL, or what is wrong. It may be a pipe, so its size is not asked. */
static const char *read_all(FILE *file, char **text)
{
    size_t length = 0;
    for (size_t room = 4096; room <= TD_MAX_TEXT_FILE; room *= 2) {
        char *grown = realloc(*text, room);
        if (!grown)
            return strerror(ENOMEM);
        *text = grown;
        length += fread(grown + length, 1, room - length, file);
        if (ferror(file))
            return strerror(errno);
        if (memchr(grown, '\0', length))
            return "it has NUL bytes, as UTF-16 and binary files do; save it as UTF-8 text";
        if (length < room) {
            grown[length] = '\0';
            return NULL;
        }
    }
    return "it must be smaller than 16 MiB";
}

td_code td_read_text_file(const char *what, const char *path, char **text, td_error *error)
{
    char *read = NULL;
    FILE *file = fopen(path, "re");
    const char *problem = file ? read_all(file, &read) : strerror(errno);
    if (file)
        fclose(file);
    if (problem) {
        free(read);
        return td_invalid(error, "cannot read %s %s: %s", what, td_quote(path).text, problem);
    }
    *text = read;
    return TD_OK;
}
