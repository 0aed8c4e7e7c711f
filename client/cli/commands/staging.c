#include "client/cli/commands/staging.h"

#include <string.h>
#include <sys/random.h>

#include "core/error.h"

enum { SPARE_SECONDS = 600 }; /* for warming up */

typedef struct placed {
    void *memory;
    char resident[32];
} placed;

static td_code allocate(staging *s, const td_spec *spec, void **memory, td_error *error)
{
    const size_t bytes = (size_t)td_max((int64_t)td_spec_bytes(spec), 1);
    TD_TRY(td_client_allocate(s->client, bytes, memory, error));
    s->placed[s->placed_count++].memory = *memory;
    return TD_OK;
}

static td_code share_input(staging *s, td_tensor *tensor, td_error *error)
{
    const void *original = tensor->data;
    TD_TRY(allocate(s, &tensor->spec, &tensor->data, error));
    memcpy(tensor->data, original, td_spec_bytes(&tensor->spec));
    return TD_OK;
}

static td_code put_input(staging *s, td_input *input, double seconds, td_error *error)
{
    unsigned long long unique;
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique)
        return td_fail(error, TD_INTERNAL, "cannot make a name for the input");
    placed *p = &s->placed[s->placed_count];
    snprintf(p->resident, sizeof p->resident, "bench/%016llx", unique);
    TD_TRY(td_client_put(s->client, p->resident, &input->tensor, seconds + SPARE_SECONDS, error));
    s->placed_count++;
    *input = (td_input){input->name, .resident = p->resident};
    return TD_OK;
}

static td_code share_outputs(staging *s, const td_reply *shapes, td_error *error)
{
    for (size_t i = 0; i < shapes->output_count; i++) {
        td_destination *to = &s->destinations[i];
        const td_spec *spec = &shapes->outputs[i].tensor.spec;
        if (i < s->graph.destination_count && s->graph.destinations[i].resident) {
            *to = s->graph.destinations[i];
            continue;
        }
        TD_TRY(allocate(s, spec, &to->data, error));
        to->capacity = td_spec_bytes(spec);
    }
    s->graph.destinations = s->destinations;
    s->graph.destination_count = shapes->output_count;
    return TD_OK;
}

static td_code choose(staging *s, transport asked, td_error *error)
{
    bool travels = false;
    for (size_t i = 0; i < s->graph.input_count; i++)
        travels |= !s->graph.inputs[i].resident;
    s->transport = travels ? asked : RESIDENT;
    if (s->transport == FASTEST)
        s->transport = td_client_shares_memory(s->client) ? SHARED : INLINE;
    else if (s->transport == SHARED && !td_client_shares_memory(s->client))
        return td_fail(error, TD_FAILED_PRECONDITION,
                       "--input shared needs a daemon on this machine, named by its unix socket");
    return TD_OK;
}

static td_code place(staging *s, const td_reply *shapes, transport way, double seconds,
                     td_error *error)
{
    TD_TRY(choose(s, way, error));
    const size_t inputs = s->graph.input_count;
    s->inputs = calloc(inputs, sizeof *s->inputs);
    s->destinations = calloc(shapes->output_count, sizeof *s->destinations);
    s->placed = calloc(inputs + shapes->output_count, sizeof *s->placed);
    if (!s->inputs || !s->destinations || !s->placed)
        return td_out_of_memory(error);
    s->graph.inputs = memcpy(s->inputs, s->graph.inputs, inputs * sizeof *s->inputs);

    for (td_input *input = s->inputs; input < s->inputs + inputs; input++) {
        if (!input->resident && s->transport == SHARED)
            TD_TRY(share_input(s, &input->tensor, error));
        if (!input->resident && s->transport == RESIDENT)
            TD_TRY(put_input(s, input, seconds, error));
    }
    return s->transport == SHARED ? share_outputs(s, shapes, error) : TD_OK;
}

td_code stage(staging *s, td_client *client, const td_graph *graph, transport way, double seconds,
              td_error *error)
{
    *s = (staging){*graph, .client = client};
    td_reply *shapes;
    /* Only a run tells the shapes of some models' outputs. */
    TD_TRY((graph->model ? td_client_execute : td_client_validate)(client, graph, &shapes, error));
    const td_code code = place(s, shapes, way, seconds, error);
    td_reply_free(shapes);
    return code;
}

void unstage(staging *s)
{
    for (size_t i = 0; i < s->placed_count; i++) {
        if (s->placed[i].resident[0])
            td_client_remove(s->client, s->placed[i].resident, NULL);
        td_client_free(s->client, s->placed[i].memory);
    }
    free(s->inputs);
    free(s->destinations);
    free(s->placed);
    *s = (staging){0};
}
