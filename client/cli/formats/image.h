/* What PNG and JPEG have in common. */
#pragma once

#include "client/cli/formats/reader.h"

/* The key `rgb` asks for three channels, whatever the file has. */
td_code image_wants_rgb(const reading *in, bool *rgb, td_error *error);

/* Checks the size first. The caller fills the rows in order, with image_row. */
td_code image_allocate(const reading *in, td_dtype dtype, int64_t height, int64_t width,
                       int64_t channels, tensor_file *out, td_error *error);
unsigned char *image_row(tensor_file *image, int64_t y);

/* Turns an image upright, as the EXIF data says, which starts with its TIFF header. */
td_code image_orient(const reading *in, const unsigned char *exif, size_t exif_size,
                     tensor_file *image, td_error *error);
