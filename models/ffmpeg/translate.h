/* From FFmpeg's native models to ONNX. */
#pragma once

#include "models/snapshot.h"

/* The model's inputs and outputs are float32 (N, H, W, C), as in FFmpeg. */
td_code td_ffmpeg_translate(td_span file, td_snapshot *onnx, td_error *error);
