#include "client/cli/formats/npy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/error.h"

static const char magic[6] = {'\x93', 'N', 'U', 'M', 'P', 'Y'};
enum { VERSION_END = sizeof magic + 2, LONGEST_HEADER = 1 << 16, ALIGNMENT = 64, MOST_DIGITS = 21 };

static const char kind_letters[] = {[TD_CLASS_FLOAT] = 'f',
                                    [TD_CLASS_SIGNED] = 'i',
                                    [TD_CLASS_UNSIGNED] = 'u',
                                    [TD_CLASS_BOOL] = 'b'};

/* The header is a Python dictionary. Returns where a key's value starts, or "" if it has none. */
static const char *value_of(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static td_code read_dtype(const char *value, npy_header *h, td_error *error)
{
    if (*value == '[')
        return td_invalid(error, "descr is a record type; save each field as an array of its own");
    char descr[32];
    snprintf(descr, sizeof descr, "%.*s", (int)strcspn(value, "'\""), value);
    h->big_endian = descr[0] == '>';
    const char *type = descr + (descr[0] && strchr("<>|=", descr[0]));
    if (*type == 'O')
        return td_invalid(error, PICKLE_REFUSAL);
    if (strcmp(type, "V2") == 0) { /* how ml_dtypes' bfloat16 is saved */
        h->spec.dtype = TD_BFLOAT16;
        return TD_OK;
    }

    for (td_dtype dtype = TD_FLOAT16; dtype < TD_DTYPE_END; dtype++) {
        const char name[] = {kind_letters[td_dtype_class_of(dtype)],
                             (char)('0' + td_dtype_size(dtype)), 0};
        if (dtype != TD_BFLOAT16 && strcmp(type, name) == 0) {
            h->spec.dtype = dtype;
            return TD_OK;
        }
    }
    return td_invalid(error, "descr is %s; it must be a float, an integer or bool of up to 64 bits",
                      td_quote(descr).text);
}

static td_code read_shape(const char *value, td_shape *shape, td_error *error)
{
    if (*value++ != '(')
        return td_invalid(error, "the header has no shape");
    while (isdigit((unsigned char)*(value += strspn(value, " ")))) {
        if (shape->rank == TD_MAX_RANK)
            return td_invalid(error, "shape has more than %d axes, which is the most there can be",
                              TD_MAX_RANK);
        char *end;
        errno = 0;
        shape->dims[shape->rank++] = strtoll(value, &end, 10);
        if (errno != 0)
            return td_invalid(error, "shape has a dimension that overflows 64 bits");
        value = end + strspn(end, "L ,");
    }
    return *value == ')'
               ? TD_OK
               : td_invalid(error, "shape must be a tuple of whole numbers, none negative");
}

static td_code read_header(const unsigned char *bytes, size_t size, npy_header *h, td_error *error)
{
    *h = (npy_header){0};
    if (size == 0)
        return td_invalid(error, "the file is empty");
    if (memcmp(bytes, magic, (size_t)td_min((int64_t)size, sizeof magic)) != 0)
        return td_invalid(error, "it is not a .npy file");
    const int version = size > sizeof magic ? bytes[sizeof magic] : 1;
    if (version < 1 || version > 3)
        return td_invalid(error, "its format version is %d; it must be 1 to 3", version);

    const size_t start = VERSION_END + (version == 1 ? 2 : 4);
    uint32_t length = 0;
    if (size >= start)
        memcpy(&length, bytes + VERSION_END, start - VERSION_END);
    h->data_offset = start + length;
    if (length > LONGEST_HEADER)
        return td_invalid(error, "the header has %u bytes; it must have at most %d", length,
                          LONGEST_HEADER);
    if (size < h->data_offset)
        return td_invalid(error, "the file is truncated: it ends within its header");

    TD_AUTO_FREE char *text = strndup((const char *)bytes + start, length);
    if (!text)
        return td_out_of_memory(error);
    TD_TRY(read_dtype(value_of(text, "descr"), h, error));
    TD_TRY(read_shape(value_of(text, "shape"), &h->spec.shape, error));
    const char *order = value_of(text, "fortran_order");
    h->fortran_order = strncmp(order, "True", 4) == 0;
    if (!h->fortran_order && strncmp(order, "False", 5) != 0)
        return td_invalid(error, "fortran_order must be True or False");
    return td_spec_check(&h->spec, "array", error);
}

td_code npy_read_header(const unsigned char *bytes, size_t size, npy_header *header,
                        td_error *error)
{
    TD_TRY(read_header(bytes, size, header, error));
    const td_spec *spec = &header->spec;
    const size_t found = size - header->data_offset, needed = td_spec_bytes(spec);
    if (found < needed)
        return td_invalid(
            error,
            "the file is truncated: it has %zu bytes of data, and %s of shape %s must have %zu",
            found, td_dtype_name(spec->dtype), td_shape_text(&spec->shape).text, needed);
    if (found > needed)
        return td_invalid(
            error,
            "the data does not match its shape: it has more than the %zu bytes of %s of shape %s",
            needed, td_dtype_name(spec->dtype), td_shape_text(&spec->shape).text);
    return TD_OK;
}

bool npy_has_magic(const unsigned char *bytes, size_t size)
{
    return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

size_t npy_file_size(const unsigned char *bytes, size_t size)
{
    npy_header h;
    return read_header(bytes, size, &h, NULL) == TD_OK ? h.data_offset + td_spec_bytes(&h.spec) : 0;
}

td_code npy_read(const reading *in, tensor_file *out, td_error *error)
{
    npy_header header;
    TD_TRY(npy_read_header(in->bytes, in->size, &header, error));
    return take_array(in, &header, out, error);
}

void npy_write_header(const td_spec *spec, FILE *stream)
{
    const td_dtype dtype = spec->dtype == TD_BFLOAT16 ? TD_UINT16 : spec->dtype;
    const size_t size = td_dtype_size(dtype);
    char text[sizeof(td_shape_string) + 64];
    const int length =
        snprintf(text, sizeof text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': %s, }",
                 size == 1 ? '|' : '<', kind_letters[td_dtype_class_of(dtype)], size,
                 td_shape_text(&spec->shape).text);
    const int start = VERSION_END + 2,
              spare = MOST_DIGITS - snprintf(NULL, 0, "%" PRId64, spec->shape.dims[0]),
              padded = (int)td_round_up(start + length + spare + 1, ALIGNMENT) - start;

    fwrite(magic, 1, sizeof magic, stream);
    fprintf(stream, "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
}

td_code npy_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    npy_write_header(&outputs->tensor.spec, stream);
    return raw_write(outputs, count, stream, error);
}
