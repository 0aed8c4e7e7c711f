/* What the readers have in common. */
#pragma once

#include "client/cli/formats/format.h"
#include "core/error.h"

#define PICKLE_REFUSAL \
    "it holds pickled Python objects, which are never loaded; save plain arrays with numpy.save"
#define WORKBOOK_REFUSAL "it is a spreadsheet's own file; save the sheet as CSV"

/* From a pass over text that has disproved what it assumed. */
#define READ_AGAIN TD_ABORTED

size_t max_decoded(const reading *in);

/* For what a few bytes of a compressed file can ask for. */
td_code check_decoded_size(const reading *in, uint64_t bytes, td_error *error);

/* Gives `out` a tensor with memory of its own. */
td_code allocate_tensor(const reading *in, const td_spec *spec, tensor_file *out, td_error *error);

/* How elements lie in a file. */
typedef struct stored_array {
    td_spec spec;
    bool big_endian, fortran_order;
    size_t data_offset;
} stored_array;

/* Uses them where they lie if it can. The caller has checked that they are all there. */
td_code take_array(const reading *in, const stored_array *array, tensor_file *out, td_error *error);

/* Where in->key is in an array of names. It may be left out if there is only one. */
td_code choose_key(const reading *in, const json_t *keys, size_t *index, td_error *error);

/* Moves the memory that was read to `out`, if the tensor lies in it. */
static inline void keep_if_used(tensor_file *out, mapping *content)
{
    if (out->memory.bytes)
        return;
    out->memory = *content;
    *content = (mapping){0};
}
