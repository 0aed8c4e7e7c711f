/* Runs a fuzz target without libFuzzer: on each file named, and on seeded corruptions of it. */
#include <err.h>
#include <string.h>

#include "core/util.h"
#include "tests/backends/random.h"
#include "tests/fuzz/fuzz.h"

#pragma weak LLVMFuzzerInitialize

enum { CORRUPTIONS = 100, MOST_BYTES = 1 << 20 };

/* Each copy has a heap block of just its size, so that a sanitizer sees any read past its end. */
static void try_copy(const uint8_t *data, size_t size, uint64_t *random, int changes)
{
    if (changes > 0 && one_in(random, 4))
        size = (size_t)random_between(random, 0, (int64_t)size);
    TD_AUTO_FREE uint8_t *copy = malloc(size + (size == 0));
    REQUIRE(copy);
    memcpy(copy, data, size);
    for (; changes > 0 && size > 0; changes--)
        copy[random_between(random, 0, (int64_t)size - 1)] =
            (uint8_t)random_between(random, 0, 255);
    LLVMFuzzerTestOneInput(copy, size);
}

int main(int argc, char **argv)
{
    static uint8_t data[MOST_BYTES];
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file)
            err(EXIT_FAILURE, "%s", argv[i]);
        const size_t size = fread(data, 1, sizeof data, file);
        fclose(file);
        printf("%s\n", argv[i]);
        fflush(stdout);
        uint64_t random = size;
        for (int round = 0; round <= CORRUPTIONS; round++)
            try_copy(data, size, &random, round == 0 ? 0 : 1 + round % 3);
    }
    return EXIT_SUCCESS;
}
