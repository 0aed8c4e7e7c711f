/* libtensord: the models that a daemon serves.
 *
 * To run one, give td_client_execute or td_stream_submit a graph that names it:
 *
 *     td_input input = {"pixels", tensor};
 *     td_graph graph = {.inputs = &input, .input_count = 1, .model = "resnet18"}; */
#ifndef TENSORD_INFERENCE_H
#define TENSORD_INFERENCE_H

#include <tensord/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An input or an output. A dimension is TD_DYNAMIC if it may vary, and an open rank shows as one
 * such dimension. The type is TD_DTYPE_NONE where a pipeline takes any. */
typedef struct td_model_port {
    const char *name;
    td_dtype dtype;
    td_shape shape;
} td_model_port;

/* One version of a model. Unless it is ready, it has no platform and no ports. */
typedef struct td_model_status {
    const char *name, *version;
    bool ready;
    const char *problem; /* with its file, even while an earlier one serves; else "" */
    const char *platform;
    td_model_port *inputs, *outputs;
    size_t input_count, output_count;
} td_model_status;

/* It owns all that it points to, and the caller owns it. */
typedef struct td_model_list {
    td_model_status *at; /* by name, the latest version first */
    size_t count;
} td_model_list;

TD_API td_code td_client_list_models(td_client *client, td_model_list **list, td_error *error);

/* Gives the one that NAME or NAME:VERSION would run, or says why there is none. */
TD_API td_code td_client_describe_model(td_client *client, const char *model, td_model_list **list,
                                        td_error *error);

/* Takes NULL too. */
TD_API void td_model_list_free(td_model_list *list);

/* Has the daemon read a model's files in its folder again, and waits for that. */
TD_API td_code td_client_load_model(td_client *client, const char *name, td_error *error);

/* Until it is loaded again or its file changes. Requests that use it are not disturbed. */
TD_API td_code td_client_unload_model(td_client *client, const char *name, td_error *error);

#ifdef __cplusplus
}
#endif

#endif
