/* Calls, from their bytes to their execution, in a whole daemon that runs on a thread.
 *
 * An input is a method's path and its messages, with a separator after each but the last. The path
 * "fd" stands for the descriptor socket. "REGION!!" becomes the id of a registered region. */
#include <grpc/byte_buffer.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/memfd.h"
#include "core/util.h"
#include "daemon/daemon.h"
#include "host/guard.h"
#include "host/protocol.h"
#include "proto/channel.h"
#include "proto/sharing.h"
#include "tests/fuzz/fuzz.h"

static const char separator[] = "\n\xfe\n", region_mark[] = "REGION!!";

enum { MOST_PARTS = 8, PATIENCE_SECONDS = 50, REGION_BYTES = 1 << 16 };

static struct {
    char folder[32];
    pthread_t thread;
    int owner[2];
    grpc_channel *channel;
    grpc_completion_queue *queue;
    struct sockaddr_un descriptors;
    int memory;
    uint64_t region;
} target = {"/tmp/tensord-fuzz-XXXXXX"};

/* Takes the C library's place, so that no input can reach another program's memory. */
int shm_open(const char *name, int flags, mode_t mode)
{
    (void)flags, (void)mode;
    errno = ENOENT;
    return strcmp(name, "object") == 0 ? td_sealed_memfd(REGION_BYTES) : -1;
}

static void *serve(void *address)
{
    char owner[16];
    snprintf(owner, sizeof owner, "%d", target.owner[1]);
    const char *models = getenv("FUZZ_MODELS");
    td_flag flags[] = {
        {td_setting_named("listen"), address}, {td_setting_named("plugin-dir"), PLUGIN_DIR},
        {td_setting_named("owner-fd"), owner}, {td_setting_named("memory"), "32M"},
        {td_setting_named("max-work"), "1"},   {td_setting_named("max-wait"), "1"},
        {td_setting_named("models"), models},
    };
    const td_command_line line = {NULL, flags, TD_COUNT(flags) - !models};
    td_config config = {0};
    td_error error;
    REQUIRE(td_config_load(&config, &line, NULL, &error) == TD_OK);
    REQUIRE(td_daemon_run(&config, &line, &error) == TD_OK);
    td_config_clear(&config);
    return NULL;
}

static void stop(void)
{
    grpc_channel_destroy(target.channel);
    close(target.owner[0]);
    pthread_join(target.thread, NULL);
    rmdir(target.folder);
}

static int connect_for_descriptors(void)
{
    const int link = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    REQUIRE(connect(link, (struct sockaddr *)&target.descriptors, sizeof target.descriptors) == 0);
    return link;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    static char address[64];
    signal(SIGPIPE, SIG_IGN);
    td_log_init("fuzz-request", TD_LOG_ERROR);
    td_guards_install();
    REQUIRE(mkdtemp(target.folder) && socketpair(AF_UNIX, SOCK_STREAM, 0, target.owner) == 0);
    snprintf(address, sizeof address, "unix:%s/socket", target.folder);
    REQUIRE(pthread_create(&target.thread, NULL, serve, address) == 0);
    REQUIRE(read(target.owner[0], &(char){0}, 1) == 1);

    grpc_init();
    grpc_channel_credentials *plaintext = grpc_insecure_credentials_create();
    grpc_arg no_retries = td_integer_arg(GRPC_ARG_ENABLE_RETRIES, 0);
    target.channel = grpc_channel_create(address, plaintext, &(grpc_channel_args){1, &no_retries});
    grpc_channel_credentials_release(plaintext);
    target.queue = grpc_completion_queue_create_for_next(NULL);
    atexit(stop);

    target.descriptors.sun_family = AF_UNIX;
    snprintf(target.descriptors.sun_path, sizeof target.descriptors.sun_path,
             "%s/socket" TD_DESCRIPTOR_SUFFIX, target.folder);
    target.memory = td_sealed_memfd(REGION_BYTES);
    const int link = connect_for_descriptors();
    td_region_packet packet = {TD_REGISTER};
    REQUIRE(td_send_message(link, &packet, sizeof packet, target.memory, 0));
    REQUIRE(recv(link, &packet, sizeof packet, 0) > 0 && packet.code == TD_OK);
    target.region = packet.region;
    return 0;
}

typedef struct part {
    char *data;
    size_t size;
} part;

/* Every other packet comes with a descriptor. The daemon must close its end after ours. */
static void send_packets(const part *packets, int count)
{
    const int link = connect_for_descriptors();
    for (int i = 0; i < count; i++)
        td_send_message(link, packets[i].data, packets[i].size, i % 2 ? -1 : target.memory, 0);
    shutdown(link, SHUT_WR);
    for (char answer[1024]; recv(link, answer, sizeof answer, 0) > 0;)
        continue;
    close(link);
}

static void perform(grpc_call *call, grpc_op op)
{
    REQUIRE(grpc_call_start_batch(call, &op, 1, NULL, NULL) == GRPC_CALL_OK);
    grpc_completion_queue_next(target.queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
}

/* Any answer will do, but there must be one. */
static void make_call(part path, const part *messages, int count)
{
    const gpr_timespec deadline = gpr_time_add(
        gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_seconds(PATIENCE_SECONDS, GPR_TIMESPAN));
    const grpc_slice method = grpc_slice_from_copied_buffer(path.data, path.size);
    grpc_call *call = grpc_channel_create_call(target.channel, NULL, 0, target.queue, method, NULL,
                                               deadline, NULL);
    perform(call, (grpc_op){GRPC_OP_SEND_INITIAL_METADATA});
    for (int i = 0; i < count; i++) {
        grpc_slice slice = grpc_slice_from_copied_buffer(messages[i].data, messages[i].size);
        grpc_byte_buffer *message = grpc_raw_byte_buffer_create(&slice, 1);
        perform(call, (grpc_op){GRPC_OP_SEND_MESSAGE, .data.send_message = {message}});
        grpc_byte_buffer_destroy(message);
        grpc_slice_unref(slice);
    }
    perform(call, (grpc_op){GRPC_OP_SEND_CLOSE_FROM_CLIENT});

    grpc_metadata_array headers = {0}, trailers = {0};
    perform(call,
            (grpc_op){GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&headers}});
    for (bool more = true; more;) {
        grpc_byte_buffer *reply = NULL;
        perform(call, (grpc_op){GRPC_OP_RECV_MESSAGE, .data.recv_message = {&reply}});
        more = reply != NULL;
        grpc_byte_buffer_destroy(reply);
    }
    grpc_status_code status;
    grpc_slice details = grpc_empty_slice();
    perform(call, (grpc_op){GRPC_OP_RECV_STATUS_ON_CLIENT,
                            .data.recv_status_on_client = {&trailers, &status, &details}});
    REQUIRE(gpr_time_cmp(gpr_now(GPR_CLOCK_MONOTONIC), deadline) < 0);

    grpc_slice_unref(details);
    grpc_slice_unref(method);
    grpc_metadata_array_destroy(&headers);
    grpc_metadata_array_destroy(&trailers);
    grpc_call_unref(call);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    TD_AUTO_FREE char *bytes = calloc(size + 1, 1);
    REQUIRE(bytes);
    char *next = memcpy(bytes, data, size), *end = bytes + size;
    for (char *mark; (mark = memmem(bytes, size, region_mark, sizeof target.region));)
        memcpy(mark, &target.region, sizeof target.region);

    part parts[MOST_PARTS];
    int count = 0;
    for (; next && count < MOST_PARTS; count++) {
        char *gap = memmem(next, (size_t)(end - next), separator, strlen(separator));
        parts[count] = (part){next, (size_t)((gap ? gap : end) - next)};
        next = gap ? gap + strlen(separator) : NULL;
    }

    /* gRPC's client aborts on a path that is not a valid header, and a watch never ends. */
    const size_t valid =
        strspn(bytes, "/.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
    if (strncmp(bytes, "fd", 2) == 0)
        send_packets(parts + 1, count - 1);
    else if (bytes[0] == '/' && valid == parts[0].size && !memmem(bytes, valid, "Watch", 5))
        make_call(parts[0], parts + 1, count - 1);
    return 0;
}
