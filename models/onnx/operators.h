/* ONNX's operators, as steps of tensord's ops. */
#pragma once

#include "models/builder.h"
#include "models/onnx/onnx.pb-c.h"

#define TD_MAX_NODE_INPUTS 64

/* One node while it is lowered. */
typedef struct td_node {
    td_builder *b;
    const Td__Onnx__Node *proto;
    int64_t opset;
    int mode;                            /* its operator's */
    td_term *inputs[TD_MAX_NODE_INPUTS]; /* NULL where an optional one is left out */
    td_term *indices;                    /* the second output, for an operator that has one */
} td_node;

typedef enum td_folding {
    TD_COMPUTES,
    TD_FOLDS_IF_KNOWN, /* its output is known while lowering if its first input is */
    TD_FOLDS_INTEGERS, /* if all of its inputs are known, and are short lists of integers */
    TD_FOLDS_ONLY,     /* no backend has it, so all its inputs must be known */
    TD_FOLDS_ALWAYS,
} td_folding;

typedef struct td_operator {
    const char *name;
    td_term *(*lower)(td_node *node); /* gives the first output */
    int mode;
    int least_inputs, most_inputs;
    const char *attributes; /* all that it understands, each between spaces */
    bool is_steered;        /* by the values of its second input */
    bool has_indices;
    td_folding folding;
} td_operator;

/* Each ends with an empty entry. */
extern const td_operator td_pooling_operators[], td_reducing_operators[],
    td_elementwise_operators[], td_shaping_operators[], td_folded_operators[];

/* NULL if the node has none of that name. */
const Td__Onnx__Attribute *td_find_attribute(const Td__Onnx__Node *node, const char *name);

int64_t td_integer_attribute(td_node *node, const char *name, int64_t fallback);
double td_number_attribute(td_node *node, const char *name, double fallback);

/* Empty if there is none. */
td_axes td_list_attribute(td_node *node, const char *name);

/* The values of an int32 or int64 tensor that is known while lowering. */
td_axes td_known_values(td_builder *b, const td_term *term);

/* The same, except that a trial may find TD_OPEN_LENGTH among them. */
td_axes td_known_lengths(td_builder *b, const td_term *term);

/* Counts a negative position from the end, and fails unless it is then at most `last`. */
int64_t td_position(td_node *node, const char *name, int64_t given, int64_t count, int64_t last);

/* What older opsets give as an attribute, and newer ones as the second input. */
td_axes td_list_option(td_node *node, const char *name);

td_term *td_combine(td_builder *b, td_binary_mode mode, td_term *x, td_term *y);
td_term *td_combine_scalar(td_builder *b, td_binary_mode mode, td_term *x, double scalar);
td_term *td_convert(td_builder *b, td_term *x, td_dtype dtype);

/* One that undoes the transpose before it costs nothing. */
td_term *td_transposed(td_builder *b, td_term *x, const td_axes *order);

/* Arithmetic and casts on shapes. NULL unless the operands are short, known lists of integers. */
td_term *td_fold_binary(td_builder *b, td_binary_mode mode, const td_term *x, const td_term *y);
td_term *td_fold_cast(td_builder *b, const td_term *x, td_dtype dtype);
