/* ONNX models that run on tensord's own backends. */
#pragma once

#include "models/form.h"
#include "models/onnx/wire.h"

/* Gives the model this form, and marks those of its `inputs` that steer. The outline lies in the
 * model's arena. Fails with TD_UNIMPLEMENTED, and names the operators at fault, if the model needs
 * ONNX Runtime. */
td_code td_native_load(td_model *model, const Td__Onnx__Model *outline, td_bytes source,
                       td_port *inputs, td_error *error);
