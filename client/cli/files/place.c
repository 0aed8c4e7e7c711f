#include "client/cli/files/place.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "client/cli/formats/format.h"
#include "core/error.h"

bool is_resident(const char *word)
{
    return word && word[0] == '@';
}

bool is_stream(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

bool is_folder(const char *path)
{
    struct stat status;
    return path && *path &&
           (strchr(path, 0)[-1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)));
}

static bool is_device(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool names_a_file(const char *place)
{
    return (is_stream(place) || format_of_path(place) || is_device(place)) && !is_resident(place) &&
           !is_folder(place);
}

size_t path_length(const char *word)
{
    struct stat status;
    if (stat(word, &status) == 0)
        return strlen(word);
    for (const char *colon = word; (colon = strchr(colon, ':')); colon++) {
        TD_AUTO_FREE char *path = strndup(word, (size_t)(colon - word));
        if (path && stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
            return strlen(path);
    }
    return strlen(word);
}

td_code file_failure(td_error *error, const char *action, const char *path)
{
    return td_fail(error, TD_UNKNOWN, "cannot %s %s: %s", action, path, strerror(errno));
}
