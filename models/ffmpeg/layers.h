/* The files of FFmpeg's native DNN backend, in the layouts of FFmpeg 4.2 and of 4.3 to 6.0. */
#pragma once

#include <stdbool.h>

#include "models/snapshot.h"
#include "proto/arena.h"

/* The values of these enumerations are the file's. */
typedef enum td_layer_kind {
    TD_LAYER_CONV = 1,
    TD_LAYER_DEPTH_TO_SPACE,
    TD_LAYER_PAD,
    TD_LAYER_MAXIMUM,
    TD_LAYER_BINARY,
    TD_LAYER_UNARY,
    TD_LAYER_AVG_POOL,
    TD_LAYER_DENSE,
} td_layer_kind;

enum { TD_EDGE_VALID, TD_EDGE_SAME, TD_EDGE_CLAMP };
enum { TD_FILL_ZERO, TD_FILL_REFLECT, TD_FILL_SYMMETRIC };
enum { TD_LAST_ACTIVATION = 4, TD_FLOORMOD = 5, TD_UNARY_ROUND = 15, TD_LAST_UNARY = 16 };

typedef struct td_operand {
    const char *name; /* NULL if the file does not describe it */
    enum { TD_ROLE_INPUT = 1, TD_ROLE_OUTPUT, TD_ROLE_INTERMEDIATE } role;
    int32_t channels; /* -1 if unknown */
} td_operand;

typedef struct td_layer_input {
    bool is_scalar;
    float scalar;
    int32_t operand;
} td_layer_input;

/* A dense layer is read as the convolution that it is. */
typedef struct td_layer {
    td_layer_kind kind;
    td_layer_input inputs[2]; /* maximum has its scalar as the second */
    int32_t output;
    int32_t mode; /* the activation, the fill, or the op */
    int32_t edge, kernel, stride, dilation, block;
    int32_t in_channels, out_channels;
    td_bytes weights, bias; /* in the file, and not aligned; the bias may be empty */
    int32_t pads[4][2];     /* before and after, for N, H, W and C */
} td_layer;

typedef struct td_network {
    td_layer *layers;
    td_operand *operands;
    int32_t layer_count, operand_count;
} td_network;

/* Checks each field by itself. The network borrows from the file and the arena. */
td_code td_network_read(td_bytes file, td_arena *arena, td_network *network, td_error *error);
