/* From FFmpeg's native models to ONNX. */
#pragma once

#include <stdbool.h>

#include "models/snapshot.h"

/* The model's inputs and outputs are float32 (N, H, W, C), as in FFmpeg. `for_runtime` adds what
 * ONNX Runtime needs to pool correctly, and which our own backends lack. */
td_code td_ffmpeg_translate(td_bytes file, bool for_runtime, td_snapshot *onnx, td_error *error);
