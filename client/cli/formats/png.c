/* PNG. Samples stay as they are stored: no gamma or colour profile is applied. */
#include <png.h>
#include <string.h>
#include <zlib.h>

#include "client/cli/formats/image.h"

enum { LONGEST_SIDE = PNG_USER_WIDTH_MAX }; /* what other programs' libpng will read */

static void fail(png_structp png, const char *message)
{
    td_error_set(png_get_error_ptr(png), TD_INVALID_ARGUMENT, "the PNG is %s: %s",
                 strcmp(message, "it ends too soon") == 0 ? "truncated" : "not valid", message);
    png_longjmp(png, 1);
}

static void ignore(png_structp png, const char *message)
{
    (void)png;
    (void)message;
}

typedef struct decoder {
    png_structp png;
    png_infop info;
    const reading *in;
    size_t position;
} decoder;

static void take_bytes(png_structp png, png_bytep to, size_t count)
{
    decoder *d = png_get_io_ptr(png);
    if (count > d->in->size - d->position)
        png_error(png, "it ends too soon");
    memcpy(to, d->in->bytes + d->position, count);
    d->position += count;
}

/* libpng jumps out of this on an error, so it owns nothing. */
static td_code decode(decoder *d, bool rgb, tensor_file *out, td_error *error)
{
    png_structp png = d->png;
    png_set_read_fn(png, d, take_bytes);
    /* Compressed text and profiles could be bombs of their own, and are of no use here. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* its refusal names no limit */
    png_read_info(png, d->info);
    const int64_t height = png_get_image_height(png, d->info),
                  width = png_get_image_width(png, d->info);
    if (td_max(height, width) > LONGEST_SIDE)
        return td_invalid(error, "the PNG has a side of more than %d pixels", LONGEST_SIDE);
    png_set_expand(png);
    png_set_swap(png);
    if (rgb) {
        png_set_gray_to_rgb(png);
        png_set_strip_alpha(png);
    }
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, d->info);

    TD_TRY(image_allocate(d->in, png_get_bit_depth(png, d->info) == 16 ? TD_UINT16 : TD_UINT8,
                          height, width, png_get_channels(png, d->info), out, error));
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < height; y++)
            png_read_row(png, image_row(out, y), NULL);
    png_read_end(png, d->info);

    png_bytep exif = NULL;
    png_uint_32 exif_size = 0;
    png_get_eXIf_1(png, d->info, &exif_size, &exif);
    return image_orient(d->in, exif, exif_size, out, error);
}

static td_code try_decode(decoder *d, bool rgb, tensor_file *out, td_error *error)
{
    if (setjmp(png_jmpbuf(d->png)))
        return TD_INVALID_ARGUMENT;
    return decode(d, rgb, out, error);
}

td_code png_read(const reading *in, tensor_file *out, td_error *error)
{
    bool rgb;
    TD_TRY(image_wants_rgb(in, &rgb, error));
    decoder d = {png_create_read_struct(PNG_LIBPNG_VER_STRING, error, fail, ignore), .in = in};
    d.info = png_create_info_struct(d.png);
    const td_code code = d.info ? try_decode(&d, rgb, out, error) : td_out_of_memory(error);
    png_destroy_read_struct(&d.png, &d.info, NULL);
    return code;
}

/* (height, width, channel), from a shape that may lack the last or have batch axes of 1. */
static td_code image_shape(const td_spec *spec, int64_t dims[3], td_error *error)
{
    if (spec->dtype != TD_UINT8 && spec->dtype != TD_UINT16 && spec->dtype != TD_BOOL)
        return td_invalid(
            error,
            "a PNG holds uint8, uint16 or bool, and this is %s; cast it in a graph, "
            "reduce it with --out-dtype uint8, or draw it with `tensorctl show IN -o MAP.png`",
            td_dtype_name(spec->dtype));
    const int64_t *first = spec->shape.dims, *end = first + spec->shape.rank;
    const int axes = spec->shape.rank > 2 && end[-1] <= 4 ? 3 : 2;
    while (end - first > axes && *first == 1)
        first++;
    if (end - first != axes || td_shape_elements(&spec->shape) == 0 ||
        td_max(first[0], first[1]) > LONGEST_SIDE)
        return td_invalid(error,
                          "a PNG holds (height, width) or (height, width, 1 to 4 channels), "
                          "with sides of 1 to %d, and this is %s",
                          LONGEST_SIDE, td_shape_text(&spec->shape).text);
    dims[2] = 1;
    memcpy(dims, first, (size_t)axes * sizeof *dims);
    return TD_OK;
}

static void give_bytes(png_structp png, png_bytep bytes, size_t count)
{
    fwrite(bytes, 1, count, png_get_io_ptr(png));
}

static void encode(png_structp png, png_infop info, const td_tensor *image, const int64_t dims[3],
                   unsigned char *scratch)
{
    static const int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                  PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    const int size = (int)td_dtype_size(image->spec.dtype);
    png_set_IHDR(png, info, (png_uint_32)dims[1], (png_uint_32)dims[0], 8 * size,
                 colours[dims[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    /* Runs of differences compress about as well as a search would, in a third of the time. */
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
    png_set_compression_strategy(png, Z_RLE);
    png_write_info(png, info);
    png_set_swap(png);
    const int64_t row_bytes = dims[1] * dims[2] * size;
    const bool is_bool = image->spec.dtype == TD_BOOL;
    for (int64_t y = 0; y < dims[0]; y++) {
        const unsigned char *row = (unsigned char *)image->data + y * row_bytes;
        for (int64_t x = 0; is_bool && x < row_bytes; x++)
            scratch[x] = row[x] ? UINT8_MAX : 0;
        png_write_row(png, is_bool ? scratch : row);
    }
    png_write_end(png, NULL);
}

static td_code try_encode(png_structp png, png_infop info, const td_tensor *image,
                          const int64_t dims[3], unsigned char *scratch)
{
    if (setjmp(png_jmpbuf(png)))
        return TD_INVALID_ARGUMENT;
    encode(png, info, image, dims, scratch);
    return TD_OK;
}

td_code png_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    (void)count;
    int64_t dims[3];
    TD_TRY(image_shape(&outputs->tensor.spec, dims, error));
    TD_AUTO_FREE unsigned char *scratch = malloc((size_t)(dims[1] * dims[2]));
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, error, fail, ignore);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, stream, give_bytes, NULL);
    const td_code code = info && scratch ? try_encode(png, info, &outputs->tensor, dims, scratch)
                                         : td_out_of_memory(error);
    png_destroy_write_struct(&png, &info);
    return code;
}
