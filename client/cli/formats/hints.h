/* What a reader is told beyond a file's bytes, and what it tells beyond the tensor. */
#pragma once

#include <tensord/tensor.h>

/* All zeros leave everything to the file. */
typedef struct read_hints {
    td_dtype dtype;
} read_hints;

/* What a tensor's axes mean. */
typedef enum medium {
    MEDIUM_ARRAY,
    MEDIUM_IMAGE, /* (height, width, channel), with 1 to 4 channels of uint8 or uint16 */
    MEDIUM_AUDIO, /* (frame, channel), as float32 from -1 to 1 */
} medium;
