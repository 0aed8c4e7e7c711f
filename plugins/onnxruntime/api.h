/* ONNX Runtime's C API, in tensord's terms. */
#pragma once

#include <onnxruntime_c_api.h>

#include <tensord/plugin.h>

#include "core/error.h"

/* Both are set once, when the plugin opens. The allocator is not ours to release. */
extern const OrtApi *ort;
extern OrtAllocator *ort_allocator;

td_code ort_open(td_error *error);

/* Frees the status, which is NULL on success. */
td_code ort_check(OrtStatus *status, td_error *error);

/* Calls a function of the API, and returns from the caller if it fails. */
#define ORT_TRY(call) TD_TRY(ort_check(ort->call, error))

/* Defines release_TYPE, for TD_CLEANUP. */
#define ORT_RELEASER(type)                                \
    static inline void release_##type(Ort##type **object) \
    {                                                     \
        if (*object)                                      \
            ort->Release##type(*object);                  \
    }

/* A tensor that borrows the data. */
td_code ort_wrap(void *data, const td_spec *spec, OrtValue **value, td_error *error);

/* Fails for a value that is not a tensor that tensord can hold. */
td_code ort_describe(const OrtValue *value, td_spec *spec, td_error *error);
