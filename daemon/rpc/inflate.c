#include "daemon/rpc/inflate.h"

#include <grpc/slice_buffer.h>
#include <inttypes.h>
#include <utlist.h>
#include <zlib.h>

#include "core/error.h"

enum { FIRST_PIECE = 4096, GZIP_OR_ZLIB = MAX_WBITS + 32 };

/* Threads start as there is work, and leave as soon as there is none. */
static struct {
    pthread_mutex_t lock;
    td_inbox *waiting;
    int64_t thread_count;
} inflaters = {PTHREAD_MUTEX_INITIALIZER};

static int64_t most_bytes(const td_call *call)
{
    const int64_t most = call->endpoint->settings->max_message;
    return call->endpoint->method->intake == TD_SMALL_MESSAGE ? td_min(most, TD_MAX_DESCRIPTION)
                                                              : most;
}

/* Inflates until the piece is full or the input ends, and gives zlib's status. */
static int fill(z_stream *z, td_span *rest, grpc_slice *piece)
{
    z->next_out = GRPC_SLICE_START_PTR(*piece);
    z->avail_out = (uInt)GRPC_SLICE_LENGTH(*piece);
    int status = Z_OK;
    while (status == Z_OK && z->avail_out > 0) {
        for (; z->avail_in == 0 && rest->length > 0; rest->slice++) {
            z->next_in = (Bytef *)GRPC_SLICE_START_PTR(*rest->slice);
            z->avail_in = (uInt)GRPC_SLICE_LENGTH(*rest->slice);
            rest->length -= z->avail_in;
        }
        status = inflate(z, Z_NO_FLUSH);
    }
    return status;
}

static void end_stream(z_stream *z)
{
    inflateEnd(z);
}

static td_code inflate_message(td_call *call, grpc_slice_buffer *plain, td_error *error)
{
    td_message *message = &call->inbox.message;
    td_span rest = td_span_of(message->bytes);
    const int64_t compressed = (int64_t)rest.length, most = most_bytes(call);
    TD_CLEANUP(end_stream) z_stream z = {0};
    int status = inflateInit2(&z, GZIP_OR_ZLIB);
    while (status == Z_OK) {
        const int64_t bytes = td_clamp((int64_t)plain->length, FIRST_PIECE, TD_CHUNK_BYTES);
        TD_TRY(
            td_charge_resize(&message->charge, compressed + (int64_t)plain->length + bytes, error));
        grpc_slice piece = grpc_slice_malloc((size_t)bytes);
        status = fill(&z, &rest, &piece);
        grpc_slice_buffer_add(plain, grpc_slice_sub(piece, 0, (size_t)bytes - z.avail_out));
        grpc_slice_unref(piece);
        if ((int64_t)plain->length > most)
            return td_fail(error, TD_RESOURCE_EXHAUSTED,
                           "the message inflates past the %" PRId64 " bytes that %s allows", most,
                           most == call->endpoint->settings->max_message ? "max-message"
                                                                         : "its method");
    }
    if (status == Z_MEM_ERROR)
        return td_out_of_memory(error);
    return status == Z_STREAM_END && z.avail_in + rest.length == 0
               ? TD_OK
               : td_invalid(error, "the message is not valid gzip or deflate");
}

static void hand_back(td_call *call, grpc_byte_buffer *plain, const td_error *failure)
{
    grpc_byte_buffer_destroy(call->inbox.message.bytes);
    call->inbox.message.bytes = failure ? NULL : plain;
    if (failure) {
        grpc_byte_buffer_destroy(plain);
        td_call_abort(call, failure);
    }
    td_call_post(call, &call->inbox.received);
}

static td_call *take_next(void)
{
    pthread_mutex_lock(&inflaters.lock);
    td_inbox *inbox = inflaters.waiting;
    if (inbox)
        DL_DELETE(inflaters.waiting, inbox);
    else
        inflaters.thread_count--;
    pthread_mutex_unlock(&inflaters.lock);
    return inbox ? TD_CONTAINER_OF(inbox, td_call, inbox) : NULL;
}

static void *inflate_all(void *unused)
{
    for (td_call *call; (call = take_next());) {
        td_error error;
        grpc_byte_buffer *plain = grpc_raw_byte_buffer_create(NULL, 0);
        const td_code code = inflate_message(call, &plain->data.raw.slice_buffer, &error);
        hand_back(call, plain, code == TD_OK ? NULL : &error);
    }
    return unused;
}

void td_inflate_later(td_call *call)
{
    pthread_t thread;
    pthread_mutex_lock(&inflaters.lock);
    if (inflaters.thread_count < call->endpoint->settings->threads &&
        pthread_create(&thread, NULL, inflate_all, NULL) == 0) {
        pthread_detach(thread);
        inflaters.thread_count++;
    }
    const bool has_thread = inflaters.thread_count > 0;
    if (has_thread)
        DL_APPEND(inflaters.waiting, &call->inbox);
    pthread_mutex_unlock(&inflaters.lock);
    if (!has_thread)
        hand_back(call, NULL, &(td_error){TD_RESOURCE_EXHAUSTED, "cannot start a thread"});
}
