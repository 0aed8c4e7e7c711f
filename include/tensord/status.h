/* Result codes and error messages. */
#ifndef TENSORD_STATUS_H
#define TENSORD_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

#define TD_API __attribute__((visibility("default")))

/* The values are gRPC's, so a code crosses the wire unchanged. */
#define TD_CODES(X)           \
    X(OK, 0)                  \
    X(CANCELLED, 1)           \
    X(UNKNOWN, 2)             \
    X(INVALID_ARGUMENT, 3)    \
    X(DEADLINE_EXCEEDED, 4)   \
    X(NOT_FOUND, 5)           \
    X(ALREADY_EXISTS, 6)      \
    X(PERMISSION_DENIED, 7)   \
    X(RESOURCE_EXHAUSTED, 8)  \
    X(FAILED_PRECONDITION, 9) \
    X(ABORTED, 10)            \
    X(OUT_OF_RANGE, 11)       \
    X(UNIMPLEMENTED, 12)      \
    X(INTERNAL, 13)           \
    X(UNAVAILABLE, 14)        \
    X(DATA_LOSS, 15)          \
    X(UNAUTHENTICATED, 16)

typedef enum td_code {
#define TD_CODE_ENUMERATOR(name, value) TD_##name = (value),
    TD_CODES(TD_CODE_ENUMERATOR)
#undef TD_CODE_ENUMERATOR
} td_code;

/* Every function that can fail returns a td_code and takes a td_error last. The caller owns it,
 * it may be NULL, and it is written only on failure. */
typedef struct td_error {
    td_code code;
    char message[508];
} td_error;

/* A static string such as "INVALID_ARGUMENT". */
TD_API const char *td_code_name(td_code code);

#ifdef __cplusplus
}
#endif

#endif
