/* What a reader is told beyond a file's bytes, and what it tells beyond the tensor. */
#pragma once

#include <tensord/tensor.h>

#define DEFAULT_MAX_DECODED (INT64_C(1) << 30)

/* All zeros leave everything to the file. A reader ignores what its format says for itself. */
typedef struct read_hints {
    const struct format *format;
    td_dtype dtype;
    td_dtype text_dtype; /* without `dtype`, for numbers in text, which have no type of their own */
    td_shape shape;      /* none if its rank is 0; one dimension may be -1 */
    int64_t max_decoded;
    bool may_reverse; /* a column-major array may stay as it lies, with its axes reversed */

    char delimiter, decimal;
    int64_t first_line, last_line; /* of a table's numbers, from 1 */
} read_hints;

/* What a tensor's axes mean. */
typedef enum medium {
    MEDIUM_ARRAY,
    MEDIUM_IMAGE, /* (height, width, channel), with 1 to 4 channels of uint8 or uint16 */
    MEDIUM_AUDIO, /* (frame, channel), by default as float32 from -1 to 1 */
} medium;
