#include "daemon/engine.h"

#include "core/error.h"
#include "daemon/ops/metrics.h"
#include "host/services.h"

static const char *setting_for_plugin(void *engine, const char *name)
{
    return td_settings_text(((td_engine *)engine)->settings, name);
}

static bool charge_plugin(void *engine, size_t bytes)
{
    td_memory *memory = &((td_engine *)engine)->memory;
    td_charge charge = {memory->budget, NULL, TD_FOR_SCRATCH};
    if (bytes > INT64_MAX || td_charge_resize(&charge, (int64_t)bytes, NULL) != TD_OK)
        return false;
    td_buffers_make_room(memory->buffers, bytes);
    return true;
}

static void refund_plugin(void *engine, size_t bytes)
{
    td_budget *budget = ((td_engine *)engine)->memory.budget;
    td_charge_release(&(td_charge){budget, NULL, TD_FOR_SCRATCH, (int64_t)bytes});
}

td_code td_engine_start(td_engine *engine, const td_settings *settings,
                        void (*alarm_changed)(void *context), void *context, td_error *error)
{
    *engine = (td_engine){settings};
    engine->metrics = td_metrics_create();
    if (!engine->metrics)
        return td_out_of_memory(error);
    TD_TRY(td_memory_init(&engine->memory, settings, alarm_changed, context, error));
    const td_host_policy policy = {engine, setting_for_plugin, charge_plugin, refund_plugin};
    TD_TRY(td_host_create((int)settings->threads, policy, &engine->host, error));
    TD_TRY(td_registry_load(&engine->registry, settings, engine->host, error));
    engine->scheduler = td_scheduler_create(settings, &engine->registry);
    return engine->scheduler ? TD_OK : td_out_of_memory(error);
}

void td_engine_stop(td_engine *engine)
{
    td_scheduler_destroy(engine->scheduler);
    if (engine->memory.copies)
        td_copies_shrink(engine->memory.copies, 0);
    td_registry_clear(&engine->registry);
    td_host_destroy(engine->host);
    td_memory_clear(&engine->memory);
    td_metrics_destroy(engine->metrics);
    *engine = (td_engine){0};
}
