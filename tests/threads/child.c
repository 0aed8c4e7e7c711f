/* One thread's answer happens before another's next order, by way of the daemon. ThreadSanitizer
 * cannot see that process, so it must take all sockets as one. */

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizer chooses the name
__attribute__((visibility("default"))) const char *__tsan_default_options(void);

const char *__tsan_default_options(void)
{
    return "io_sync=2";
}
// NOLINTEND(bugprone-reserved-identifier)
