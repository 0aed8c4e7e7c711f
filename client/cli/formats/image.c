#include "client/cli/formats/image.h"

#include <libexif/exif-data.h>
#include <string.h>

#include "client/cli/formats/parallel.h"

enum { TILE = 64, UPRIGHT = 1, LAST_ORIENTATION = 8 };

td_code image_wants_rgb(const reading *in, bool *rgb, td_error *error)
{
    *rgb = in->key != NULL;
    return !in->key || strcasecmp(in->key, "rgb") == 0
               ? TD_OK
               : td_invalid(error, "the key is %s; an image has only the key rgb",
                            td_quote(in->key).text);
}

td_code image_allocate(const reading *in, td_dtype dtype, int64_t height, int64_t width,
                       int64_t channels, tensor_file *out, td_error *error)
{
    const td_spec spec = {dtype, .shape = {3, {height, width, channels}}};
    TD_TRY(td_spec_check(&spec, "image", error));
    TD_TRY(check_decoded_size(in, td_spec_bytes(&spec), error));
    out->medium = MEDIUM_IMAGE;
    return allocate_tensor(in, &spec, out, error);
}

unsigned char *image_row(tensor_file *image, int64_t y)
{
    const td_spec *spec = &image->tensor.spec;
    const size_t row_bytes = td_spec_bytes(spec) / (size_t)spec->shape.dims[0];
    mapping_reach(&image->memory, (size_t)(y + 1) * row_bytes);
    return image->memory.bytes + (size_t)y * row_bytes;
}

static int orientation_of(const unsigned char *exif, size_t size)
{
    static const char prefix[6] = "Exif\0"; /* libexif wants it, as in a JPEG */
    enum { LONGEST = 1 << 16 };
    size = size < LONGEST ? size : LONGEST;
    TD_AUTO_FREE unsigned char *block = malloc(sizeof prefix + size);
    if (!block)
        return UPRIGHT;
    memcpy(mempcpy(block, prefix, sizeof prefix), exif, size);
    ExifData *data = exif_data_new_from_data(block, (unsigned)(sizeof prefix + size));
    if (!data)
        return UPRIGHT;
    const ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    const int orientation = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                                ? exif_get_short(entry->data, exif_data_get_byte_order(data))
                                : UPRIGHT;
    exif_data_unref(data);
    return orientation;
}

/* The upright image's pixel (y, x) is at origin + y * down + x * right. */
typedef struct rotation {
    const unsigned char *origin;
    int64_t down, right, pixel_bytes;
    const td_tensor *upright;
} rotation;

static inline __attribute__((always_inline)) void turn_pixels(rotation t, int64_t top, int64_t size)
{
    const int64_t height = t.upright->spec.shape.dims[0], width = t.upright->spec.shape.dims[1];
    unsigned char *to = t.upright->data;
    for (int64_t left = 0; left < width; left += TILE)
        for (int64_t y = top; y < td_min(top + TILE, height); y++)
            for (int64_t x = left; x < td_min(left + TILE, width); x++)
                memcpy(to + (y * width + x) * size, t.origin + y * t.down + x * t.right,
                       (size_t)size);
}

static void turn_band(void *context, int64_t band)
{
    const rotation *t = context;
    if (t->pixel_bytes == 3) /* what cameras give */
        turn_pixels(*t, band * TILE, 3);
    else
        turn_pixels(*t, band * TILE, t->pixel_bytes);
}

td_code image_orient(const reading *in, const unsigned char *exif, size_t exif_size,
                     tensor_file *image, td_error *error)
{
    /* Whether the stored rows become columns, and whether they and the columns run backwards. */
    static const struct {
        bool transposed, from_bottom, from_right;
    } ways[LAST_ORIENTATION + 1] = {
        [2] = {0, 0, 1}, [3] = {0, 1, 1}, [4] = {0, 1, 0}, [5] = {1, 0, 0},
        [6] = {1, 1, 0}, [7] = {1, 1, 1}, [8] = {1, 0, 1}};
    const int orientation = exif_size ? orientation_of(exif, exif_size) : UPRIGHT;
    if (orientation <= UPRIGHT || orientation > LAST_ORIENTATION)
        return TD_OK;

    TD_CLEANUP(tensor_file_close) tensor_file stored = *image;
    *image = (tensor_file){0};
    const td_spec *spec = &stored.tensor.spec;
    const int64_t *dims = spec->shape.dims, pixel = dims[2] * (int64_t)td_dtype_size(spec->dtype);
    const bool transposed = ways[orientation].transposed;
    TD_TRY(image_allocate(in, spec->dtype, dims[transposed], dims[!transposed], dims[2], image,
                          error));
    mapping_reach(&image->memory, image->memory.capacity);

    const unsigned char *origin = stored.tensor.data;
    int64_t steps[] = {dims[1] * pixel, pixel};
    const bool backwards[] = {ways[orientation].from_bottom, ways[orientation].from_right};
    for (int axis = 0; axis < 2; axis++) {
        origin += backwards[axis] ? (dims[axis] - 1) * steps[axis] : 0;
        steps[axis] *= backwards[axis] ? -1 : 1;
    }
    rotation t = {origin, steps[transposed], steps[!transposed], pixel, &image->tensor};
    parallel_for(td_ceil_div(dims[transposed], TILE), turn_band, &t);
    return TD_OK;
}
