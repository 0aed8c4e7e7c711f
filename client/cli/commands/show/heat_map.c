#include "client/cli/commands/show/heat_map.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/cli/commands/show/values.h"
#include "core/error.h"

enum { LARGEST_SIDE = 2048, SMALL_SIDE = 512, SHADES = 256 };

#define WHOLE INT64_MIN /* in place of an index */

static td_code parse_slice(const char *text, const td_shape *shape, int64_t *at, td_error *error)
{
    const char *next = text + strspn(text, "[ ");
    for (int axis = 0; *next && strcmp(next, "]") != 0; axis++) {
        char *end = (char *)next + 1;
        const int64_t index = *next == ':' ? 0 : strtoll(next, &end, 10);
        if (axis == shape->rank || end == next || !strchr(", ]", *end) ||
            index >= shape->dims[axis] || index < -shape->dims[axis])
            return td_invalid(error,
                              "--slice is %s; it must have an index or a : for the axes of %s",
                              td_quote(text).text, td_shape_text(shape).text);
        at[axis] = *next == ':' ? WHOLE : index < 0 ? index + shape->dims[axis] : index;
        next = end + strspn(end, ", ");
    }
    return TD_OK;
}

/* The first plane of the last two axes, or of the two before a short axis of channels. */
static void default_slice(const td_shape *shape, bool is_image, int64_t *at)
{
    const int64_t rank = shape->rank;
    const bool channels_last =
        is_image || (rank > 2 && shape->dims[rank - 1] <= 4 && shape->dims[rank - 3] > 4);
    for (int64_t axis = 0; axis < rank; axis++)
        if (axis < rank - 2 - channels_last || axis >= rank - channels_last)
            at[axis] = 0;
}

/* As a run of rows, each of which starts a run of columns. */
static td_code find_plane(const td_shape *shape, const int64_t *at, run *rows, run *columns,
                          heat_map *map, td_error *error)
{
    *rows = *columns = (run){0, 1, 1};
    int64_t first = 0, step = td_shape_elements(shape);
    int whole = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        char *end = strchr(map->slice, 0);
        const size_t room = sizeof map->slice - strlen(map->slice);
        step /= shape->dims[axis];
        if (at[axis] != WHOLE) {
            snprintf(end, room, "%s%" PRId64, axis ? ", " : "", at[axis]);
            first += at[axis] * step;
            continue;
        }
        snprintf(end, room, "%s:", axis ? ", " : "");
        *rows = *columns;
        *columns = (run){0, shape->dims[axis], step};
        whole++;
    }
    rows->first = first;
    return whole <= 2 ? TD_OK
                      : td_invalid(error, "--slice leaves %d axes of %s whole; a heat map has two",
                                   whole, td_shape_text(shape).text);
}

/* From dark blue through red to pale yellow, ever lighter. */
static void mix_shade(int shade, uint8_t *rgb)
{
    static const uint8_t stops[][3] = {
        {10, 10, 50}, {90, 30, 130}, {200, 60, 80}, {250, 150, 40}, {255, 250, 190}};
    const int last = TD_COUNT(stops) - 1;
    const double place = (double)shade * last / (SHADES - 1);
    const int below = (int)td_min((int64_t)place, last - 1);
    for (int c = 0; c < 3; c++)
        rgb[c] = (uint8_t)lround(stops[below][c] +
                                 (place - below) * (stops[below + 1][c] - stops[below][c]));
}

static void find_finite_range(const td_tensor *plane, heat_map *map)
{
    const int width = (int)plane->spec.shape.dims[1];
    double values[LARGEST_SIDE], low = INFINITY, high = -INFINITY;
    for (int64_t y = 0; y < plane->spec.shape.dims[0]; y++) {
        load_values(plane, y * width, width, values);
        for (int x = 0; x < width; x++) {
            low = values[x] < low && values[x] > -INFINITY ? values[x] : low;
            high = values[x] > high && values[x] < INFINITY ? values[x] : high;
        }
    }
    map->low = low <= high ? low : NAN;
    map->high = low <= high ? high : NAN;
}

static td_code paint(const td_tensor *plane, heat_map *map, td_error *error)
{
    uint8_t palette[SHADES + 1][3] = {[SHADES] = {0, 190, 90}}; /* NaN is green, as no value is */
    for (int shade = 0; shade < SHADES; shade++)
        mix_shade(shade, palette[shade]);
    find_finite_range(plane, map);
    const double low = isnan(map->low) ? 0 : map->low / 2; /* halves cannot overflow */
    const double range = map->high / 2 > low ? map->high / 2 - low : 1;

    const int64_t height = plane->spec.shape.dims[0], width = plane->spec.shape.dims[1];
    const int64_t zoom = td_max(SMALL_SIDE / td_max(height, width), 1);
    const td_spec spec = {TD_UINT8, .shape = {3, {height * zoom, width * zoom, 3}}};
    TD_TRY(td_tensor_create(&spec, &map->picture, error));
    uint8_t *pixel = map->picture.data;
    double values[LARGEST_SIDE];
    for (int64_t y = 0; y < height * zoom; y++) {
        load_values(plane, y / zoom * width, (int)width, values);
        for (int64_t x = 0; x < width; x++) {
            const double share = (values[x] / 2 - low) / range;
            const int shade = isnan(share) ? SHADES
                              : share >= 1 ? SHADES - 1
                              : share > 0  ? (int)(share * SHADES)
                                           : 0;
            for (int64_t i = 0; i < zoom; i++)
                pixel = mempcpy(pixel, palette[shade], sizeof *palette);
        }
    }
    return TD_OK;
}

td_code draw_heat_map(const specimen *s, bool is_image, const char *slice, heat_map *map,
                      td_error *error)
{
    *map = (heat_map){0};
    td_spec spec = s->input.tensor.spec;
    if (td_shape_elements(&spec.shape) == 0)
        return td_invalid(error, "the tensor is empty, so there is nothing to draw");
    int64_t at[TD_MAX_RANK];
    for (int axis = 0; axis < TD_MAX_RANK; axis++)
        at[axis] = WHOLE;
    if (slice)
        TD_TRY(parse_slice(slice, &spec.shape, at, error));
    else
        default_slice(&spec.shape, is_image, at);
    run rows, columns;
    TD_TRY(find_plane(&spec.shape, at, &rows, &columns, map, error));

    const int64_t down = td_ceil_div(rows.count, LARGEST_SIDE),
                  across = td_ceil_div(columns.count, LARGEST_SIDE);
    map->steps[0] = down;
    map->steps[1] = across;
    spec.shape = (td_shape){2, {td_ceil_div(rows.count, down), td_ceil_div(columns.count, across)}};
    run lines[LARGEST_SIDE];
    for (int64_t y = 0; y < spec.shape.dims[0]; y++)
        lines[y] =
            (run){rows.first + y * down * rows.step, spec.shape.dims[1], across * columns.step};
    TD_CLEANUP(td_tensor_destroy) td_tensor plane = {0};
    TD_TRY(td_tensor_create(&spec, &plane, error));
    TD_TRY(gather(s, lines, (size_t)spec.shape.dims[0], plane.data, error));
    return paint(&plane, map, error);
}
