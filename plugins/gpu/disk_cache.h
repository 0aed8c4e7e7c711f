/* Compiled programs on disk, a file each. Several processes may share a folder. */
#pragma once

#include <tensord/plugin.h>

/* Adds a text to a key, which starts as 0. */
uint64_t gpu_cache_key(uint64_t key, const char *text);

/* NULL unless the file is there and intact: drivers crash on a damaged program. The caller frees.
 */
void *gpu_cache_read(const char *folder, uint64_t key, size_t *bytes);

/* Makes the folder if need be, and prunes it. A reader sees the whole file or none. */
td_code gpu_cache_write(const char *folder, uint64_t key, const void *data, size_t bytes,
                        td_error *error);
