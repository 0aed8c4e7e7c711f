/* The ONNX Runtime that the plugin links, with its default options. It prints microseconds.
 *
 * load THREADS MODEL...   Loads them all, and times the last.
 * run THREADS MODEL       Classifies the 224 by 224 image on standard input, into an output that is
 *                         reused, and gives the median time. */
#include <err.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <string.h>

#include "core/parse.h"
#include "core/util.h"

enum { WARM_UP = 5, RUNS = 21 };

static const OrtApi *api;

static void check(OrtStatus *status)
{
    if (status)
        errx(1, "%s", api->GetErrorMessage(status));
}

static int ascending(const void *a, const void *b)
{
    return (int)td_clamp(*(const int64_t *)a - *(const int64_t *)b, -1, 1);
}

static int64_t median_run_ns(OrtSession *session)
{
    static const int64_t shape[] = {1, 3, 224, 224};
    OrtAllocator *allocator;
    OrtValue *input, *output = NULL;
    char *input_name, *output_name;
    void *image;
    check(api->GetAllocatorWithDefaultOptions(&allocator));
    check(api->SessionGetInputName(session, 0, allocator, &input_name));
    check(api->SessionGetOutputName(session, 0, allocator, &output_name));
    check(api->CreateTensorAsOrtValue(allocator, shape, TD_COUNT(shape),
                                      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    check(api->GetTensorMutableData(input, &image));
    if (fread(image, sizeof(float) * (size_t)(shape[1] * shape[2] * shape[3]), 1, stdin) != 1)
        errx(1, "the image is too short");

    int64_t ns[WARM_UP + RUNS];
    for (size_t i = 0; i < TD_COUNT(ns); i++) {
        const int64_t start = td_now_ns();
        check(api->Run(session, NULL, (const char *const *)&input_name,
                       (const OrtValue *const *)&input, 1, (const char *const *)&output_name, 1,
                       &output));
        ns[i] = td_now_ns() - start;
    }
    qsort(ns + WARM_UP, RUNS, sizeof *ns, ascending);
    return ns[WARM_UP + RUNS / 2];
}

int main(int argc, char **argv)
{
    int64_t threads;
    if (argc < 4 || !td_parse_integer(argv[2], &threads))
        errx(2, "takes load or run, a number of threads, and models");
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);

    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session = NULL;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &env));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, (int)threads));
    int64_t ns = 0;
    for (int i = 3; i < argc; i++) {
        const int64_t start = td_now_ns();
        check(api->CreateSession(env, argv[i], options, &session));
        ns = td_now_ns() - start;
    }
    if (strcmp(argv[1], "run") == 0)
        ns = median_run_ns(session);
    printf("%.1f\n", (double)ns / 1e3);
    return 0;
}
