#include "daemon/machine.h"

#include <limits.h>
#include <string.h>
#include <uv.h>

#include "core/util.h"
#include "proto/text_file.h"

/* INT64_MAX for "max", and for a group that has no such file. */
static int64_t limit_of(const char *group)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", group);
    TD_AUTO_FREE char *text = NULL;
    const int64_t bytes =
        td_read_text_file("cgroup", path, &text, NULL) == TD_OK ? strtoll(text, NULL, 10) : 0;
    return bytes > 0 ? bytes : INT64_MAX;
}

/* Before 1.45, libuv knows only cgroup v1, and since then only the innermost group. */
static int64_t cgroup_v2_limit(void)
{
    static const char mark[] = "0::";
    TD_AUTO_FREE char *groups = NULL;
    int64_t least = limit_of("");
    if (td_read_text_file("cgroup", "/proc/self/cgroup", &groups, NULL) != TD_OK)
        return least;
    for (char *rest = groups, *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, mark, strlen(mark)) != 0)
            continue;
        for (char *slash; (slash = strrchr(line, '/')); *slash = '\0')
            least = td_min(least, limit_of(line + strlen(mark)));
    }
    return least;
}

int64_t td_machine_memory(void)
{
    const uint64_t total = uv_get_total_memory(), limit = uv_get_constrained_memory();
    return td_min((int64_t)(limit > 0 && limit < total ? limit : total), cgroup_v2_limit());
}
