#include "client/cli/formats/format.h"

#include <ctype.h>
#include <string.h>

#include "client/cli/formats/npy.h"
#include "client/cli/formats/reader.h"
#include "client/cli/formats/text.h"

enum { NPY, NPZ, SAFETENSORS, ONNX, PNG, JPEG, AUDIO, CSV, TSV, JSON, RAW, FORMAT_COUNT };

static const format formats[FORMAT_COUNT] = {
    [NPY] = {"npy", "", npy_read, NULL, npy_write},
    [NPZ] = {"npz", "", npz_read, npz_list, .takes_key = true},
    [SAFETENSORS] = {"safetensors", "", safetensors_read, safetensors_list, safetensors_write,
                     .takes_key = true, .holds_many = true},
    [ONNX] = {"pb", "", onnx_read},
    [PNG] = {"png", "", png_read, NULL, png_write, .takes_key = true},
    [JPEG] = {"jpeg", "jpg", jpeg_read, .takes_key = true},
    [AUDIO] = {"wav", "flac ogg aiff", audio_read},
    [CSV] = {"csv", "", table_read, NULL, csv_table_write, .takes_key = true},
    [TSV] = {"tsv", "txt", table_read, NULL, tsv_table_write, .takes_key = true},
    [JSON] = {"json", "", json_read, json_list, json_write, .takes_key = true, .holds_many = true},
    [RAW] = {"raw", "bin", raw_read, NULL, raw_write},
};

typedef struct signature {
    size_t offset, length;
    const char *bytes;
    const format *format;
    const char *refusal;    /* instead of a format */
    const char *containers; /* one of these words starts the file, unless this is NULL */
} signature;

#define AT(offset, text) (offset), sizeof(text) - 1, (text)

static const signature signatures[] = {
    {AT(0, "\x93NUMPY"), &formats[NPY]},
    {AT(0, "PK\3\4"), &formats[NPZ]},
    {AT(0, "PK\5\6"), &formats[NPZ]},
    {AT(0, "\x89PNG"), &formats[PNG]},
    {AT(0, "\xff\xd8\xff"), &formats[JPEG]},
    {AT(8, "WAVE"), &formats[AUDIO], .containers = "RIFF RIFX RF64"},
    {AT(8, "AIF"), &formats[AUDIO], .containers = "FORM"},
    {AT(0, "fLaC"), &formats[AUDIO]},
    {AT(0, "OggS"), &formats[AUDIO]},
    {AT(4, "\0\0\0\0{"), &formats[SAFETENSORS]},
    {AT(0, "\x80\2"), NULL, PICKLE_REFUSAL},
    {AT(0, "\x80\3"), NULL, PICKLE_REFUSAL},
    {AT(0, "\x80\4"), NULL, PICKLE_REFUSAL},
    {AT(0, "\x80\5"), NULL, PICKLE_REFUSAL},
    {AT(0, "\xd0\xcf\x11\xe0"), NULL, WORKBOOK_REFUSAL},
    {AT(0, "\x1f\x8b"), NULL, "it is compressed with gzip; pipe it through zcat, and give -"},
};

static bool has_word(const char *words, const char *word)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + !!words[length])
        if (length == strlen(word) && strncasecmp(words, word, length) == 0)
            return true;
    return false;
}

const format *format_named(const char *name)
{
    for (const format *f = formats; f < formats + FORMAT_COUNT; f++)
        if (strcasecmp(f->name, name) == 0 || has_word(f->extensions, name))
            return f;
    return NULL;
}

const format *format_of_path(const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot ? format_named(dot + 1) : NULL;
}

/* A file that ends within a signature at its start is a truncated one of that format. */
static const signature *find_signature(const reading *in)
{
    for (const signature *s = signatures; s < signatures + TD_COUNT(signatures); s++) {
        const bool may_be_cut = s->offset == 0 && s->format && in->size < s->length;
        const size_t length = may_be_cut ? in->size : s->length;
        if (s->offset + length <= in->size &&
            memcmp(in->bytes + s->offset, s->bytes, length) == 0 &&
            (!s->containers || memmem(s->containers, strlen(s->containers), in->bytes, 4)))
            return s;
    }
    return NULL;
}

/* NULL for bytes that are no text. */
static const format *text_format(const reading *in)
{
    enum { SAMPLE = 4096 };
    TD_CLEANUP(text_clear) text sample = {0};
    const size_t size = in->size < SAMPLE ? in->size : SAMPLE;
    if (text_decode(in->bytes, size, &sample, NULL) != TD_OK || memchr(sample.at, 0, sample.size))
        return NULL;
    size_t first = 0;
    while (first < sample.size && isspace((unsigned char)sample.at[first]))
        first++;
    return &formats[first < sample.size && strchr("[{", sample.at[first]) ? JSON : CSV];
}

td_code identify(const reading *in, const char *path, const format **found, td_error *error)
{
    const format *named = format_of_path(path);
    /* Raw bytes may start like a short signature by chance, but not like NumPy's. */
    const bool is_raw = (named ? named == &formats[RAW] : in->hints.shape.rank > 0) &&
                        !npy_has_magic(in->bytes, in->size);
    *found = in->hints.format ? in->hints.format : is_raw ? &formats[RAW] : NULL;
    if (in->size == 0 && *found != &formats[RAW])
        return td_invalid(error, "the file is empty");
    if (*found)
        return TD_OK;

    /* Names are often wrong, as for a PNG that a browser saved as .jpg. */
    const signature *s = find_signature(in);
    if (s && s->refusal)
        return td_invalid(error, "%s", s->refusal);
    *found = s ? s->format : named ? named : text_format(in);
    return *found
               ? TD_OK
               : td_invalid(error, "it is not a .npy file, nor .npz, safetensors, .pb, PNG, JPEG, "
                                   "WAV, CSV or JSON; for raw bytes, give --shape and --dtype");
}

td_code read_tensor(const reading *in, const char *path, tensor_file *out, td_error *error)
{
    const format *f;
    *out = (tensor_file){0};
    TD_TRY(identify(in, path, &f, error));
    if (in->key && !f->takes_key)
        return td_invalid(error, "a .%s file holds one tensor; leave out the :KEY", f->name);
    reading typed = *in;
    if (!in->hints.dtype && (f->read == table_read || f->read == json_read))
        typed.hints.dtype = in->hints.text_dtype;
    TD_TRY(f->read(&typed, out, error));
    if (in->hints.dtype == TD_BFLOAT16 && out->tensor.spec.dtype == TD_UINT16)
        out->tensor.spec.dtype = TD_BFLOAT16;
    return TD_OK;
}

size_t stream_limit(const reading *start, const char *path)
{
    const format *f;
    if (identify(start, path, &f, NULL) != TD_OK)
        return 0;
    return f == &formats[NPY] ? npy_file_size(start->bytes, start->size) : max_decoded(start);
}

void tensor_file_close(tensor_file *file)
{
    mapping_close(&file->memory);
    *file = (tensor_file){0};
}
