#include "client/cli/arguments/option_table.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "client/cli/formats/format.h"
#include "core/util.h"

const char *const transport_names[TRANSPORT_END] = {
    [INLINE] = "inline", [SHARED] = "shared", [RESIDENT] = "resident"};

/* Integers with ',' or 'x' between them. Returns their number, or 0 if that is not what it is. */
static int64_t read_integers(const char *text, int64_t *values, int64_t capacity)
{
    for (int64_t count = 0; count < capacity;) {
        char *end;
        errno = 0;
        values[count++] = strtoll(text, &end, 10);
        if (end == text || errno != 0)
            return 0;
        text = end + strspn(end, " ");
        if (!*text)
            return count;
        if (!strchr(",xX", *text++))
            return 0;
    }
    return 0;
}

static const char *read_flag(const char *argument, void *target)
{
    (void)argument;
    *(bool *)target = true;
    return NULL;
}

static const char *read_text(const char *argument, void *target)
{
    *(const char **)target = argument;
    return *argument ? NULL : "some text";
}

static const char *read_positive(const char *argument, void *target)
{
    return td_parse_real(argument, target) && *(double *)target > 0 && *(double *)target < 1e9
               ? NULL
               : "a number above 0, and below 1e9";
}

static const char *read_seconds(const char *argument, void *target)
{
    double *seconds = target;
    return td_parse_seconds(argument, seconds) && *seconds > 0 && *seconds < 1e9
               ? NULL
               : "a time above 0 and below 1e9 seconds, such as 30, 200ms, 10m, 2h or 7d";
}

static const char *read_concurrency(const char *argument, void *target)
{
    int64_t *count = target;
    return td_parse_integer(argument, count) && *count >= 1 && *count <= 1024 ? NULL : "1 to 1024";
}

static const char *read_spatial(const char *argument, void *target)
{
    td_spatial *list = target;
    list->count = read_integers(argument, list->at, TD_MAX_SPATIAL);
    return list->count ? NULL : "one to three whole numbers, such as 3,3";
}

static const char *read_axes(const char *argument, void *target)
{
    td_axes *list = target;
    list->count = read_integers(argument, list->at, TD_MAX_RANK);
    return list->count ? NULL : "one to ten whole numbers, such as 1,-1";
}

/* Begins and ends are told apart later, when the number of axes is known. */
static const char *read_pad(const char *argument, void *target)
{
    td_pads *pads = target;
    pads->padding = td_padding_from_name(argument);
    pads->count = pads->padding ? 0 : read_integers(argument, pads->at, TD_COUNT(pads->at));
    return pads->padding || pads->count ? NULL : "one to six whole numbers, same or same-lower";
}

static const char *read_global(const char *argument, void *target)
{
    td_pool *pool = target;
    int64_t axes = 0;
    if (argument && (!td_parse_integer(argument, &axes) || axes < 1 || axes > TD_MAX_SPATIAL))
        return "1, 2 or 3";
    pool->global = true;
    pool->global_axes = (int32_t)axes;
    return NULL;
}

static const char *read_ceil(const char *argument, void *target)
{
    *(td_rounding *)target = argument ? TD_ROUND_CEIL_KEEP : TD_ROUND_CEIL;
    return !argument || strcasecmp(argument, "keep") == 0 ? NULL : "keep, or nothing";
}

static const char *read_layout(const char *argument, void *target)
{
    return td_parse_layout(argument, target);
}

static const char *read_dtype(const char *argument, void *target)
{
    return td_parse_dtype(argument, target);
}

static const char *read_quant(const char *argument, void *target)
{
    char *end;
    int64_t zero_point;
    const float scale = strtof(argument, &end);
    if (!(scale > 0) || *end != ',' || !td_parse_integer(end + 1, &zero_point) ||
        zero_point != (int32_t)zero_point)
        return "a scale above 0 and a zero point, such as 0.05,128";
    *(td_quant *)target = (td_quant){scale, (int32_t)zero_point};
    return NULL;
}

static const char *read_transport(const char *argument, void *target)
{
    transport *way = target;
    for (*way = INLINE; *way < TRANSPORT_END; ++*way)
        if (strcasecmp(argument, transport_names[*way]) == 0)
            return NULL;
    return "inline, shared or resident";
}

static const char *read_shape(const char *argument, void *target)
{
    td_shape *shape = target;
    shape->rank = read_integers(argument, shape->dims, TD_MAX_RANK);
    return shape->rank ? NULL : "one to ten whole numbers, such as 1080,1920,3";
}

static const char *read_format(const char *argument, void *target)
{
    *(const format **)target = format_named(argument);
    return format_named(argument) ? NULL
                                  : "one of npy npz safetensors pb png jpeg wav csv tsv json raw";
}

static const char *read_out_format(const char *argument, void *target)
{
    const format *f = *(const format **)target = format_named(argument);
    return f && f->write ? NULL : "one of " WRITTEN_FORMATS;
}

static const char *read_size(const char *argument, void *target)
{
    return td_parse_size(argument, target) && *(int64_t *)target > 0 ? NULL : "a size such as 4G";
}

static const char *read_line(const char *argument, void *target)
{
    return td_parse_integer(argument, target) && *(int64_t *)target >= 1 ? NULL : "1 or more";
}

static const char *read_decimal(const char *argument, void *target)
{
    const bool is_comma = strcasecmp(argument, "comma") == 0 || strcmp(argument, ",") == 0;
    *(char *)target = is_comma ? ',' : '.';
    return is_comma || strcasecmp(argument, "point") == 0 || strcmp(argument, ".") == 0
               ? NULL
               : "point or comma";
}

static const char *read_delimiter(const char *argument, void *target)
{
    const bool is_tab = strcasecmp(argument, "tab") == 0 || strcmp(argument, "\\t") == 0;
    *(char *)target = is_tab ? '\t' : *argument;
    return is_tab || (strlen(argument) == 1 && !strchr("\"\r\n", *argument))
               ? NULL
               : "one character, or tab";
}

/* For the library, 0 means its default. */
static const char *read_retry(const char *argument, void *target)
{
    *(double *)target = -1;
    return strcmp(argument, "0") == 0 ? NULL : read_seconds(argument, target);
}

enum { READERS = OPS | RUN | INFER | PUT | SHOW | CONVERT };

#define AT(member) offsetof(draft, member)

const option_facts option_table[] = {
    {"output", "OUT", OPS | RUN | GET | INFER | SHOW | CONVERT, read_text, AT(options.output),
     "(or -o) a file, - or @NAME; for many results a folder or @PREFIX; for show a heat map"},
    {"slice", "0,:,:", SHOW, read_text, AT(options.slice),
     "the plane to draw: an index or : for each axis (the first plane)"},
    {"out-format", "npy|safetensors|png|csv|tsv|json|raw", OPS | RUN | GET | INFER | CONVERT,
     read_out_format, AT(options.out_format), "for - and folders (the extension, else npy)"},
    {"ttl", "TIME", OPS | RUN | PUT | GET | INFER | CONVERT, read_seconds, AT(options.ttl_seconds),
     "remove what this stores after a time such as 30s, 10m or 2h (never)"},
    {"kernel", "3,3", POOL, read_spatial, AT(pool.kernel),
     "the window, with a length for each pooled axis; on an image, 3 means 3,3"},
    {"global", "[N]", POOL, read_global, AT(pool), "one window over N axes (rank - 2)"},
    {"adaptive", "7,7", POOL, read_spatial, AT(pool.adaptive),
     "windows that give this output size"},
    {"stride", "2,2", POOL, read_spatial, AT(pool.stride),
     "one value, or one per axis (the kernel)"},
    {"dilation", "1,1", POOL, read_spatial, AT(pool.dilation), "one value, or one per axis (1)"},
    {"pad", "1,1", POOL, read_pad, AT(options.pads),
     "one value, one per axis, all begins and then all ends, same or same-lower"},
    {"ceil", "[keep]", POOL, read_ceil, AT(pool.rounding),
     "round the output size up; keep a last window that starts past the input"},
    {"count-pad", NULL, POOL, read_flag, AT(pool.count_pad),
     "count padding in the divisor of avg and l2"},
    {"p", "2", POOL, read_positive, AT(pool.p), "the power of lp"},
    {"layout", "nchw|nhwc", POOL, read_layout, AT(pool.layout),
     "channels first (the default) or last (for images and sound)"},
    {"indices", "OUT", POOL, read_text, AT(options.indices),
     "write the flat offset of each maximum"},
    {"out-quant", "SCALE,ZERO", POOL, read_quant, AT(pool.out_quant),
     "the output's quantization (the input's)"},
    {"axes", "1,-1", REDUCE | CONTRACT, read_axes, AT(reduce.axes),
     "the axes to reduce (for reduce: all)"},
    {"keep-dims", NULL, REDUCE, read_flag, AT(reduce.keep_dims),
     "keep reduced axes, with length 1"},
    {"mask", "IN", REDUCE, read_text, AT(options.mask),
     "use only the elements where this, broadcast, is not 0"},
    {"last", NULL, REDUCE, read_flag, AT(reduce.last), "argmax and argmin give the last extreme"},
    {"out-dtype", "TYPE", REDUCE | CONTRACT, read_dtype, AT(reduce.out_dtype),
     "the output's type; integers saturate"},
    {"skip-nan", NULL, OPS, read_flag, AT(reduce.skip_nan), "treat NaN as absent"},
    {"quant", "SCALE,ZERO", OPS | PUT | SHOW, read_quant, AT(options.quant),
     "the int8 or uint8 input is quantized"},
    {"frames", NULL, OPS | RUN | INFER, read_flag, AT(options.frames),
     "IN is a stream of raw frames of --shape; give a result for each"},
    {"format", "npy|npz|safetensors|pb|png|jpeg|wav|csv|json|raw", READERS | LS, read_format,
     AT(options.reading.format), "of IN (what its bytes or its name say)"},
    {"shape", "1080,1920,3", READERS, read_shape, AT(options.reading.shape),
     "of raw bytes, or a new one for any file; -1 takes what is left"},
    {"dtype", "TYPE", READERS, read_dtype, AT(options.reading.dtype),
     "of raw bytes, or to read text or sound as; bfloat16 also marks uint16"},
    {"first-line", "N", READERS, read_line, AT(options.reading.first_line),
     "where a table's numbers begin (below any title and names)"},
    {"last-line", "N", READERS, read_line, AT(options.reading.last_line),
     "where they end, above any totals or notes (the file's end)"},
    {"delimiter", "CHARACTER", READERS, read_delimiter, AT(options.reading.delimiter),
     "between a table's cells, or tab (found by itself)"},
    {"decimal", "point|comma", READERS, read_decimal, AT(options.reading.decimal),
     "a table's decimal mark (found by itself)"},
    {"max-decoded", "SIZE", READERS | LS, read_size, AT(options.reading.max_decoded),
     "the most that a compressed file or a pipe of unknown length may give (1G)"},
    {"backend", "NAME", OPS | RUN, read_text, AT(options.backend), "the backend to run on (auto)"},
    {"load", "MODEL", MODELS, read_text, AT(options.load), "first read this model's files again"},
    {"unload", "MODEL", MODELS, read_text, AT(options.unload), "first stop serving this model"},
    {"models", "DIR", MODELS | INFER, read_text, AT(options.models),
     "with --standalone, the folder of models to serve"},
    {"input", "WAY", BENCH, read_transport, AT(options.transport),
     "inline, shared or resident (shared with a local daemon, else inline)"},
    {"concurrency", "N", BENCH, read_concurrency, AT(options.concurrency),
     "calls at once, each on its own connection (1)"},
    {"seconds", "TIME", BENCH, read_seconds, AT(options.seconds), "how long to measure (1)"},
    {"server", "ADDRESS", ALL_COMMANDS, read_text, AT(options.client.server),
     "unix:PATH, or HOST:PORT,... ($TENSORD_SERVER, else the default socket)"},
    {"standalone", NULL, ALL_COMMANDS, read_flag, AT(options.standalone),
     "start a private daemon for this command"},
    {"timeout", "TIME", ALL_COMMANDS, read_seconds, AT(options.client.timeout_seconds),
     "give up on a call after this long, such as 30 or 200ms"},
    {"retry", "TIME", ALL_COMMANDS, read_retry, AT(options.client.retry_seconds),
     "try again for this long while no daemon answers; 0 for never ($TENSORD_RETRY_SECONDS)"},
    {"tls", NULL, ALL_COMMANDS, read_flag, AT(options.client.tls),
     "use TLS, as the next four also do ($TENSORD_TLS=1)"},
    {"tls-ca", "FILE", ALL_COMMANDS, read_text, AT(options.client.tls_ca),
     "the authorities to trust ($TENSORD_TLS_CA, else the system's)"},
    {"tls-cert", "FILE", ALL_COMMANDS, read_text, AT(options.client.tls_cert),
     "your certificate chain ($TENSORD_TLS_CERT)"},
    {"tls-key", "FILE", ALL_COMMANDS, read_text, AT(options.client.tls_key),
     "its private key ($TENSORD_TLS_KEY)"},
    {"tls-name", "NAME", ALL_COMMANDS, read_text, AT(options.client.tls_name),
     "the name in the daemon's certificate ($TENSORD_TLS_NAME, else HOST)"},
    {"token-file", "FILE", ALL_COMMANDS, read_text, AT(options.client.token_file),
     "a bearer token ($TENSORD_TOKEN_FILE, or the token itself in $TENSORD_TOKEN)"},
    {"allow-plaintext", NULL, ALL_COMMANDS, read_flag, AT(options.client.allow_plaintext),
     "send the token beyond loopback without TLS ($TENSORD_ALLOW_PLAINTEXT=1)"},
    {"json", NULL, ALL_COMMANDS, read_flag, AT(options.json), "print JSON"},
    {"help", NULL, ALL_COMMANDS, read_flag, AT(options.help), "(or -h) describe the command"},
    {"version", NULL, ALL_COMMANDS, read_flag, AT(options.version), "print the version"},
    {0},
};
