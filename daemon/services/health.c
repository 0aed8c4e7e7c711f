/* grpc.health.v1.Health. Every service is served from the daemon's start until it drains. */
#include "core/error.h"
#include "daemon/services/schema.h"
#include "daemon/services/standard.h"
#include "proto/standard/health.pb-c.h"

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name
typedef Grpc__Health__V1__HealthCheckResponse__ServingStatus serving_status;

typedef struct watch {
    bool is_open, is_draining;
    td_parcel first, last;
} watch;

static td_code look_up(td_message *message, serving_status *status, td_error *error)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    ProtobufCMessage *unpacked;
    TD_TRY(td_wire_unpack(&arena, message->bytes,
                          &grpc__health__v1__health_check_request__descriptor, &unpacked, NULL,
                          error));
    const char *service = ((Grpc__Health__V1__HealthCheckRequest *)unpacked)->service;
    td_schema schema = {0};
    if (*service && !td_schema_open(&schema, &arena))
        return td_out_of_memory(error);
    *status = !*service || td_schema_has_service(&schema, service) ? STATUS(SERVING)
                                                                   : STATUS(SERVICE_UNKNOWN);
    return TD_OK;
}

static grpc_byte_buffer *pack(serving_status status)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = status;
    return td_wire_pack(&arena, &response.base, NULL);
}

static void check(td_call *call, td_message *message)
{
    td_error error = {TD_NOT_FOUND, "the daemon has no such service"};
    serving_status status;
    if (look_up(message, &status, &error) == TD_OK && status == STATUS(SERVING))
        td_call_reply(call, pack(status));
    else
        td_call_end(call, NULL, &error);
}

/* A watch that stayed open would hold the daemon up for all of drain-seconds. */
static void end_watch(td_call *call)
{
    watch *w = td_call_state(call);
    w->is_draining = true;
    if (!w->is_open)
        return;
    w->is_open = false;
    w->last.flow.message = pack(STATUS(NOT_SERVING));
    td_call_end(call, &w->last, &(td_error){TD_UNAVAILABLE, "the daemon is stopping"});
}

static void cancel_watch(td_call *call)
{
    watch *w = td_call_state(call);
    if (w->is_open)
        td_call_end(call, NULL, &(td_error){TD_CANCELLED, "the watch was cancelled"});
    w->is_open = false;
}

static void begin_watch(td_call *call, td_message *message)
{
    watch *w = td_call_state(call);
    td_error error;
    serving_status status;
    if (look_up(message, &status, &error) != TD_OK) {
        td_call_end(call, NULL, &error);
        return;
    }
    w->is_open = true;
    if (w->is_draining) {
        end_watch(call);
        return;
    }
    w->first.flow.message = pack(status);
    td_call_send(call, &w->first);
}

const td_method *const td_health_methods[] = {
    &(const td_method){"/grpc.health.v1.Health/Check", .received = check, .is_public = true},
    &(const td_method){"/grpc.health.v1.Health/Watch", TD_SMALL_MESSAGE, sizeof(watch), begin_watch,
                       cancel_watch, end_watch, .is_public = true},
    NULL,
};
