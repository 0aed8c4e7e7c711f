/* The files in which an ONNX model keeps weights. */
#pragma once

#include "models/onnx/wire.h"

/* A td_external_reader whose context is the path of the model's file. It reads nothing outside
 * that file's folder, whatever links lead there. */
td_external_reader td_read_external_data;
