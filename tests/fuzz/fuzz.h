/* libFuzzer's interface. Without libFuzzer, replay.c calls it. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <tensord/status.h>

/* Optional. */
TD_API int LLVMFuzzerInitialize(int *argc, char ***argv);

TD_API int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                           \
    do {                                                                             \
        if (!(condition)) {                                                          \
            fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition); \
            abort();                                                                 \
        }                                                                            \
    } while (0)

/* Input may be refused, but never without a reason. */
static inline int accepted(td_code code, const td_error *error)
{
    REQUIRE(code == TD_OK || (error->code == code && error->message[0] != '\0'));
    return code == TD_OK;
}
