#include "plugins/onnxruntime/arena.h"

#include <malloc.h>

ORT_RELEASER(ArenaCfg)
ORT_RELEASER(MemoryInfo)
ORT_RELEASER(SessionOptions)

/* y = -x for one float32, as a ModelProto. */
static const char broom_model[] = "\x08\x07"                              /* IR version 7 */
                                  "\x42\x02\x10\x0d"                      /* opset 13 */
                                  "\x3a\x2a\x12\x01g"                     /* the graph */
                                  "\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg" /* its node */
                                  "\x5a\x0b\x0a\x01x\x12\x06\x0a\x04\x08\x01\x12\x00"  /* input */
                                  "\x62\x0b\x0a\x01y\x12\x06\x0a\x04\x08\x01\x12\x00"; /* output */

td_code arena_configure(OrtSessionOptions *options, td_error *error)
{
    ORT_TRY(AddSessionConfigEntry(options, "session.use_env_allocators", "1"));

    /* Weights then count against the bound, but pin none of the arena's regions. */
    ORT_TRY(AddSessionConfigEntry(options, "session.use_device_allocator_for_initializers", "1"));
    return TD_OK;
}

static td_code make_broom(arena *a, OrtEnv *env, td_error *error)
{
    TD_CLEANUP(release_SessionOptions) OrtSessionOptions *options = NULL;
    ORT_TRY(CreateSessionOptions(&options));
    ORT_TRY(SetIntraOpNumThreads(options, 1));
    TD_TRY(arena_configure(options, error));
    ORT_TRY(CreateSessionFromArray(env, broom_model, sizeof broom_model - 1, options, &a->broom));

    static float zero;
    TD_TRY(ort_wrap(&zero, &(td_spec){TD_FLOAT32}, &a->dust, error));
    ORT_TRY(CreateRunOptions(&a->shrinking));
    ORT_TRY(AddRunConfigEntry(a->shrinking, "memory.enable_memory_arena_shrinkage", "cpu:0"));
    return TD_OK;
}

td_code arena_init(arena *a, OrtEnv *env, const td_host *host, td_error *error)
{
    const char *memory = host->setting(host, "memory");
    a->most_bytes = memory ? strtoull(memory, NULL, 10) : 0;
    TD_CLEANUP(release_ArenaCfg) OrtArenaCfg *bound = NULL;
    TD_CLEANUP(release_MemoryInfo) OrtMemoryInfo *kind = NULL;
    ORT_TRY(CreateArenaCfgV2((const char *[]){"max_mem"}, &a->most_bytes, 1, &bound));
    ORT_TRY(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &kind));
    ORT_TRY(CreateAndRegisterAllocator(env, kind, bound));
    TD_TRY(make_broom(a, env, error));
    arena_sweep(a); /* the first region is never given back, so it had better be a small one */
    return TD_OK;
}

void arena_clear(arena *a)
{
    if (a->shrinking)
        ort->ReleaseRunOptions(a->shrinking);
    if (a->dust)
        ort->ReleaseValue(a->dust);
    if (a->broom)
        ort->ReleaseSession(a->broom);
}

void arena_sweep(arena *a)
{
    OrtValue *y = NULL;
    ort_check(ort->Run(a->broom, a->shrinking, (const char *[]){"x"},
                       (const OrtValue *const *)&a->dust, 1, (const char *[]){"y"}, 1, &y),
              NULL);
    if (y)
        ort->ReleaseValue(y);
    malloc_trim(0);
}
