/* Which of a graph's nodes tensord's own backends can run. */
#pragma once

#include "models/onnx/operators.h"

/* NULL for one that we lack, and for Constant. */
const td_operator *td_operator_of(const Td__Onnx__Node *node);

/* Fails with TD_UNIMPLEMENTED and the name of each operator that we lack. Otherwise every node has
 * as many inputs and outputs as its operator takes, and only attributes that it understands. */
td_code td_check_operators(const Td__Onnx__Model *model, int64_t *opset, td_error *error);

/* Puts the node's operator and name before the message. */
void td_blame_node(const Td__Onnx__Node *node, td_error *error);
