/* JPEG, as grey or RGB. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "client/cli/formats/image.h"

enum { MOST_SCANS = 256 }; /* encoders write about ten, and each takes a pass over the image */

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    td_error *error;
} decoder;

static void fail(j_common_ptr jpeg)
{
    decoder *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    td_error_set(d->error, TD_INVALID_ARGUMENT, "the JPEG is %s: %s",
                 jpeg->err->msg_code == JWRN_JPEG_EOF ? "truncated" : "not valid", message);
    longjmp(d->escape, 1);
}

/* libjpeg only warns where it makes up pixels. The warnings let through lose none. */
static void judge(j_common_ptr jpeg, int level)
{
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
        fail(jpeg);
}

static void count_scans(j_common_ptr jpeg)
{
    decoder *d = jpeg->client_data;
    if (d->jpeg.input_scan_number <= MOST_SCANS)
        return;
    td_error_set(d->error, TD_INVALID_ARGUMENT, "the JPEG has more than %d scans", MOST_SCANS);
    longjmp(d->escape, 1);
}

/* Inks are stored inverted, as Adobe's programs began to. */
static void inks_to_rgb(unsigned char *rgb, const unsigned char *inks, size_t width)
{
    for (size_t x = 0; x < width; x++, inks += 4)
        for (int channel = 0; channel < 3; channel++)
            *rgb++ = (unsigned char)((inks[channel] * inks[3] + 127) / 255);
}

static td_code orient(decoder *d, const reading *in, tensor_file *out)
{
    static const char prefix[6] = "Exif\0";
    for (jpeg_saved_marker_ptr marker = d->jpeg.marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof prefix && memcmp(marker->data, prefix, sizeof prefix) == 0)
            return image_orient(in, marker->data + sizeof prefix,
                                marker->data_length - sizeof prefix, out, d->error);
    return TD_OK;
}

/* libjpeg jumps out of this on an error, so it owns nothing. */
static td_code decode(decoder *d, const reading *in, bool rgb, tensor_file *out)
{
    j_decompress_ptr jpeg = &d->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &d->progress;
    jpeg_mem_src(jpeg, in->bytes, in->size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    const bool has_inks = jpeg->out_color_space == JCS_CMYK;
    if (!has_inks && (rgb || jpeg->out_color_space != JCS_GRAYSCALE))
        jpeg->out_color_space = JCS_RGB;
    TD_TRY(image_allocate(in, TD_UINT8, jpeg->image_height, jpeg->image_width,
                          jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3, out, d->error));

    jpeg_start_decompress(jpeg);
    JSAMPARRAY inks =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
    while (jpeg->output_scanline < jpeg->output_height) {
        unsigned char *row = image_row(out, jpeg->output_scanline);
        jpeg_read_scanlines(jpeg, has_inks ? inks : &row, 1);
        if (has_inks)
            inks_to_rgb(row, *inks, jpeg->output_width);
    }
    return orient(d, in, out);
}

static td_code try_decode(decoder *d, const reading *in, bool rgb, tensor_file *out)
{
    if (setjmp(d->escape))
        return TD_INVALID_ARGUMENT;
    return decode(d, in, rgb, out);
}

td_code jpeg_read(const reading *in, tensor_file *out, td_error *error)
{
    bool rgb;
    TD_TRY(image_wants_rgb(in, &rgb, error));
    decoder d = {.progress = {count_scans}, .error = error};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.jpeg.client_data = &d;
    d.errors.error_exit = fail;
    d.errors.emit_message = judge;
    const td_code code = try_decode(&d, in, rgb, out);
    jpeg_destroy_decompress(&d.jpeg);
    return code;
}
