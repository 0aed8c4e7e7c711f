/* WAV, and the other sound files that libsndfile reads. */
#include <inttypes.h>
#include <pthread.h>
#include <sndfile.h>
#include <string.h>

#include "client/cli/formats/reader.h"

#define NO_LENGTH                                                                                 \
    "the sound file gives no length, so it is truncated or was written to a pipe; convert it to " \
    "plain WAV"

typedef struct cursor {
    const reading *in;
    sf_count_t position;
} cursor;

static sf_count_t length_of(void *context)
{
    return (sf_count_t)((cursor *)context)->in->size;
}

static sf_count_t position_of(void *context)
{
    return ((cursor *)context)->position;
}

static sf_count_t seek(sf_count_t offset, int whence, void *context)
{
    cursor *c = context;
    const sf_count_t base = whence == SEEK_SET   ? 0
                            : whence == SEEK_CUR ? c->position
                                                 : length_of(c);
    return c->position = base + td_clamp(offset, -base, length_of(c) - base);
}

static sf_count_t take_bytes(void *to, sf_count_t count, void *context)
{
    cursor *c = context;
    count = td_clamp(count, 0, length_of(c) - c->position);
    memcpy(to, c->in->bytes + c->position, (size_t)count);
    c->position += count;
    return count;
}

static void close_sound(SNDFILE **sound)
{
    if (*sound)
        sf_close(*sound);
}

/* The length that a chunk's header gives, or -1. */
static int64_t declared_length(SNDFILE *sound, const char *name)
{
    SF_CHUNK_INFO facts = {.id_size = 4};
    memcpy(facts.id, name, facts.id_size);
    const SF_CHUNK_ITERATOR *chunk = sf_get_chunk_iterator(sound, &facts);
    return chunk && sf_get_chunk_size(chunk, &facts) == 0 ? (int64_t)facts.datalen : -1;
}

/* libsndfile reads what there is of a WAV or an AIFF without a word. A program that writes to a
 * pipe cannot know the length, and gives one near the largest, or 0. */
static td_code check_whole(const reading *in, SNDFILE *sound, const SF_INFO *info, td_error *error)
{
    enum { UNKNOWN_LENGTH = 0x7f000000, RF64_LENGTH_AT = 28, CHUNK_HEADER = 8 };
    const int container = info->format & SF_FORMAT_TYPEMASK;
    const char *name = container == SF_FORMAT_AIFF ? "SSND" : "data";
    int64_t length = declared_length(sound, name);
    if (container == SF_FORMAT_RF64 && in->size >= RF64_LENGTH_AT + sizeof length)
        memcpy(&length, in->bytes + RF64_LENGTH_AT, sizeof length);
    else if (length < 0 || length >= UNKNOWN_LENGTH)
        return TD_OK;
    const unsigned char *start = memmem(in->bytes, in->size, name, strlen(name));
    const int64_t found = start ? in->bytes + in->size - start - CHUNK_HEADER : 0;
    if (length == 0 && info->frames == 0 && container == SF_FORMAT_RF64 && found > 0)
        return td_invalid(error, NO_LENGTH);
    return found >= length
               ? TD_OK
               : td_invalid(error,
                            "the file is truncated: it should have %" PRId64 " bytes of samples",
                            length);
}

/* libsndfile keeps the cause of a failure to open in one variable for all threads. */
static td_code open_sound(cursor *c, SF_INFO *info, SNDFILE **sound, td_error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    SF_VIRTUAL_IO io = {length_of, seek, take_bytes, NULL, position_of};
    pthread_mutex_lock(&lock);
    *sound = sf_open_virtual(&io, SFM_READ, info, c);
    const td_code code =
        *sound ? TD_OK : td_invalid(error, "the sound file is not valid: %s", sf_strerror(NULL));
    pthread_mutex_unlock(&lock);
    return code;
}

/* libsndfile would turn float samples into integers without scaling them. */
static td_dtype sample_type(td_dtype wanted, const SF_INFO *info)
{
    const int stored = info->format & SF_FORMAT_SUBMASK;
    const bool is_pcm = stored >= SF_FORMAT_PCM_S8 && stored <= SF_FORMAT_PCM_U8;
    return wanted == TD_FLOAT64 || (is_pcm && (wanted == TD_INT16 || wanted == TD_INT32))
               ? wanted
               : TD_FLOAT32;
}

static sf_count_t read_frames(SNDFILE *sound, td_dtype dtype, void *to, sf_count_t count)
{
    switch (dtype) {
    case TD_INT16: return sf_readf_short(sound, to, count);
    case TD_INT32: return sf_readf_int(sound, to, count);
    case TD_FLOAT64: return sf_readf_double(sound, to, count);
    default: return sf_readf_float(sound, to, count);
    }
}

td_code audio_read(const reading *in, tensor_file *out, td_error *error)
{
    enum { STEP = 1 << 16 };
    cursor c = {in};
    SF_INFO info = {0};
    TD_CLEANUP(close_sound) SNDFILE *sound = NULL;
    TD_TRY(open_sound(&c, &info, &sound, error));
    TD_TRY(check_whole(in, sound, &info, error));
    if (info.frames == SF_COUNT_MAX)
        return td_invalid(error, NO_LENGTH);

    const td_spec spec = {sample_type(in->hints.dtype, &info),
                          .shape = {2, {info.frames, info.channels}}};
    TD_TRY(td_spec_check(&spec, "sound", error));
    if ((size_t)td_shape_elements(&spec.shape) > in->size) /* which only compression allows */
        TD_TRY(check_decoded_size(in, td_spec_bytes(&spec), error));
    TD_TRY(allocate_tensor(in, &spec, out, error));
    out->medium = MEDIUM_AUDIO;
    const int64_t frame_bytes = info.channels * (int64_t)td_dtype_size(spec.dtype);
    for (int64_t done = 0; done < info.frames; done += STEP) {
        const int64_t count = td_min(STEP, info.frames - done);
        mapping_reach(&out->memory, (size_t)((done + count) * frame_bytes));
        if (read_frames(sound, spec.dtype, out->memory.bytes + done * frame_bytes, count) != count)
            return td_invalid(error, "the sound file is truncated or damaged");
    }
    return TD_OK;
}
