/* Makes one call in N fail, where N is the 32-bit number in the file $STARVE, and 0 means none. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic uint32_t *period;

static bool fails(void)
{
    static _Atomic uint64_t calls;
    const uint32_t n = period ? *period : 0;
    if (n == 0)
        return false;
    const uint64_t x = atomic_fetch_add(&calls, 1) * UINT64_C(0x9e3779b97f4a7c15);
    if (((x ^ x >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 32) % n != 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, arguments, ...)           \
    type __real_##name(__VA_ARGS__);                        \
    type __wrap_##name(__VA_ARGS__);                        \
    type __wrap_##name(__VA_ARGS__)                         \
    {                                                       \
        return fails() ? failure : __real_##name arguments; \
    }

WRAP(void *, malloc, NULL, (size), size_t size)
WRAP(void *, calloc, NULL, (count, size), size_t count, size_t size)
WRAP(void *, realloc, NULL, (old, size), void *old, size_t size)
WRAP(void *, aligned_alloc, NULL, (alignment, size), size_t alignment, size_t size)
WRAP(char *, strdup, NULL, (text), const char *text)
WRAP(char *, strndup, NULL, (text, most), const char *text, size_t most)
WRAP(void *, mmap64, MAP_FAILED, (at, size, access, flags, fd, offset), void *at, size_t size,
     int access, int flags, int fd, off_t offset)
WRAP(int, memfd_create, -1, (name, flags), const char *name, unsigned flags)
WRAP(int, pthread_create, EAGAIN, (thread, attributes, run, argument), pthread_t *thread,
     const pthread_attr_t *attributes, void *(*run)(void *), void *argument)

__attribute__((constructor)) static void open_control(void)
{
    const char *path = getenv("STARVE");
    const int fd = path ? open(path, O_RDONLY) : -1;
    void *mapped = mmap(NULL, sizeof *period, PROT_READ, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    period = mapped;
    close(fd);
}
