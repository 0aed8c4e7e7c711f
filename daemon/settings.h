/* The one table of settings. It gives the flags, the help text and the names in refusals. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include <tensord/status.h>

typedef struct td_text_list {
    size_t count;
    char **at;
} td_text_list;

/* Field, name, kind, default, least, most, and help. A default of NULL is worked out at start-up.
 * Plugins can read every TEXT setting by its name. */
#define TD_SETTINGS(X)                                                                             \
    X(listen, "listen", LIST, NULL, 0, 0,                                                          \
      "unix:PATH, or HOST:PORT on loopback; may be repeated "                                      \
      "($XDG_RUNTIME_DIR/tensord.sock, else /run/tensord/tensord.sock)")                           \
    X(plugin_dir, "plugin-dir", TEXT, NULL, 0, 0, "folder of backend plugins (the installed one)") \
    X(threads, "threads", COUNT, NULL, 1, 1024, "threads for one op (one per processor)")          \
    X(cpu_isa, "cpu-isa", TEXT, "auto", 0, 0,                                                      \
      "instruction set: auto, avx512, avx2, neon or portable")                                     \
    X(memory, "memory", SIZE, NULL, 1 << 20, INT64_MAX,                                            \
      "budget for tensors and scratch (half of the RAM or of the cgroup's limit)")                 \
    X(max_message, "max-message", SIZE, "128M", 1 << 10, TD_MAX_MESSAGE,                           \
      "largest message but for chunks; libtensord's own need up to 2M")                            \
    X(max_store, "max-store", SIZE, NULL, 1, INT64_MAX,                                            \
      "part of the budget for resident tensors (three quarters)")                                  \
    X(max_tensors, "max-tensors", COUNT, "65536", 1, 1 << 24, "resident tensors")                  \
    X(max_shared, "max-shared", SIZE, NULL, 1, INT64_MAX,                                          \
      "shared memory that one user may register (half of the RAM or of the cgroup's limit)")       \
    X(max_regions, "max-regions", COUNT, "4096", 0, 1 << 14,                                       \
      "shared buffers and files that one user may register")                                       \
    X(max_steps, "max-steps", COUNT, "256", 1, 1024, "steps in one request")                       \
    X(max_work, "max-work", COUNT, "120", 1, 1 << 20,                                              \
      "estimated processor seconds for one request")                                               \
    X(max_queue, "max-queue", COUNT, "4096", 1, 1 << 24, "requests that wait for a backend")       \
    X(max_connections, "max-connections", COUNT, "1024", 1, 1 << 18, "open connections")           \
    X(max_calls, "max-calls", COUNT, "1024", 1, 1 << 20, "calls at once on one connection")        \
    X(max_in_flight, "max-in-flight", COUNT, "256", 1, 1 << 16,                                    \
      "unanswered requests on one stream, before it is held back")                                 \
    X(receive_slots, "receive-slots", COUNT, "16", 2, 1 << 16,                                     \
      "messages of undeclared size that may be arriving at once")                                  \
    X(max_wait, "max-wait", COUNT, "30", 0, 86400, "seconds that a request may wait for memory")   \
    X(max_stall, "max-stall", COUNT, "10", 1, 86400,                                               \
      "seconds that a client may take over one message while others wait for memory")              \
    X(drain_seconds, "drain-seconds", COUNT, "30", 0, 86400,                                       \
      "time that calls get to finish after SIGTERM")                                               \
    X(log_level, "log-level", TEXT, "info", 0, 0, "error, warning, info or debug")                 \
    X(owner_fd, "owner-fd", COUNT, "0", 0, INT32_MAX,                                              \
      "for a private daemon: a socket to write a byte to when ready, and to exit with")

#define TD_SETTING_TYPE_LIST td_text_list
#define TD_SETTING_TYPE_TEXT char *
#define TD_SETTING_TYPE_COUNT int64_t
#define TD_SETTING_TYPE_SIZE int64_t

/* Read-only once the daemon has started. */
typedef struct td_settings {
#define TD_SETTING_FIELD(field, name, kind, ...) TD_SETTING_TYPE_##kind field;
    TD_SETTINGS(TD_SETTING_FIELD)
#undef TD_SETTING_FIELD
} td_settings;

/* Sets the fixed defaults. Clear the settings even if this fails. */
td_code td_settings_init(td_settings *settings, td_error *error);

td_code td_settings_set(td_settings *settings, const char *name, const char *value,
                        td_error *error);

/* Works out the defaults that depend on the machine, for whatever is still unset. */
td_code td_settings_complete(td_settings *settings, td_error *error);

void td_settings_clear(td_settings *settings);

/* The value of a TEXT setting, or NULL. */
const char *td_settings_text(const td_settings *settings, const char *name);

/* The name at an index, or NULL past the last. */
const char *td_setting_name(size_t index);

void td_settings_print_help(FILE *stream);
