#include "client/cli/formats/plain_rows.h"

#include <string.h>

#include "client/cli/formats/number.h"
#include "client/cli/formats/parallel.h"
#include "core/util.h"

enum { BLOCK_BYTES = 64 << 10, MOST_BLOCKS = 64 };

typedef struct wave {
    const plain_form *form;
    stretch blocks[MOST_BLOCKS];
} wave;

static size_t row_bytes(const plain_form *form)
{
    return (size_t)form->width * td_dtype_size(form->out->tensor.spec.dtype);
}

static bool take_row(const plain_form *form, stretch *s)
{
    const td_tensor *tensor = &form->out->tensor;
    if (s->rows >= tensor->spec.shape.dims[0]) /* a wave has counted lines that are no rows */
        return false;
    const char *at = s->at;
    int64_t integers = 0;
    for (int64_t i = s->rows * form->width, last = i + form->width - 1; i <= last; i++) {
        plain_number n;
        if (!(at = scan_plain_number(at, form->decimal, &n)))
            return false;
        at += i == last && *at == '\r';
        if (*at++ != (i == last ? '\n' : form->delimiter))
            return false;
        integers += n.is_integer;
        if (tensor->spec.dtype == TD_FLOAT64)
            ((double *)tensor->data)[i] = n.value;
        else if (!store_number(tensor->spec.dtype, tensor->data, i, n.value))
            return false;
    }
    if (integers < form->width && !form->takes_reals)
        return false;
    *s = (stretch){at, s->end, s->rows + 1, s->integers + integers};
    return true;
}

static void take_block(void *context, int64_t index)
{
    wave *w = context;
    stretch block = w->blocks[index]; /* its neighbours share a cache line with it */
    while (block.at < block.end && take_row(w->form, &block)) {
    }
    w->blocks[index] = block;
}

static int64_t count_lines(const char *at, const char *end)
{
    enum { RUN = 128 }; /* a fixed length that a byte can count, so that it is vectorized */
    int64_t count = 0;
    for (; end - at >= RUN; at += RUN) {
        uint8_t in_run = 0;
        for (int i = 0; i < RUN; i++)
            in_run += at[i] == '\n';
        count += in_run;
    }
    while (at < end)
        count += *at++ == '\n';
    return count;
}

/* Each block assumes that all lines before it are plain. False if one was not. */
static bool take_wave(const plain_form *form, stretch *s, int64_t most_blocks)
{
    wave w = {form};
    int64_t count = 0, rows = s->rows;
    for (const char *at = s->at, *end; at < s->end && count < most_blocks; at = end) {
        end = (const char *)rawmemchr(at + td_min(BLOCK_BYTES, s->end - at - 1), '\n') + 1;
        w.blocks[count++] = (stretch){at, end, rows};
        rows += count_lines(at, end);
    }
    mapping_reach(&form->out->memory,
                  (size_t)td_min(rows, form->out->tensor.spec.shape.dims[0]) * row_bytes(form));
    parallel_for(count, take_block, &w);
    for (const stretch *block = w.blocks; block < w.blocks + count; block++) {
        *s = (stretch){block->at, s->end, block->rows, s->integers + block->integers};
        if (block->at < block->end)
            return false;
    }
    return true;
}

/* A wave is no longer than the plain lines before it, which bounds the work that is done in vain.
 */
void take_plain_rows(const plain_form *form, stretch *s)
{
    const char *const start = s->at;
    for (bool is_plain = true; is_plain && s->at < s->end;) {
        const int64_t blocks = td_min((s->at - start) / BLOCK_BYTES, MOST_BLOCKS);
        mapping_reach(&form->out->memory, (size_t)(s->rows + 1) * row_bytes(form));
        is_plain = blocks > 0 ? take_wave(form, s, blocks) : take_row(form, s);
    }
}
