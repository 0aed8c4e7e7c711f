/* From a request's inputs to a graph, through the model's cache. */
#include <string.h>

#include "core/spec.h"
#include "models/form.h"

/* All that a lowering depends on. Unused bytes are zero, so keys compare as memory. */
typedef struct key_input {
    size_t port;
    td_spec spec;
} key_input;

typedef struct key {
    size_t size, input_count, output_count;
    key_input inputs[]; /* then the index of each output, then the data of the inputs that steer */
} key;

typedef struct td_cached_lowering {
    td_lowering lowering;
    atomic_int references; /* the cache's, and callers', each of whom also holds the model */
    td_model *model;
    key *key;
    td_arena arena;
} entry;

static size_t *outputs_of(key *k)
{
    return (size_t *)(k->inputs + k->input_count);
}

static size_t steering_room(const td_port *port, const td_spec *spec)
{
    return port->steers ? (size_t)td_round_up((int64_t)td_spec_bytes(spec), sizeof(uint64_t)) : 0;
}

/* Most requests list the ports in the model's order. */
static td_code find_port(td_ports ports, const char *name, size_t position, const char *kind,
                         bool *is_given, size_t *index, td_error *error)
{
    *index = position;
    if (position >= ports.count || !name || strcmp(ports.at[position].name, name) != 0)
        TD_TRY(td_port_index(ports, name, kind, index, error));
    if (is_given[*index])
        return td_invalid(error, "%s %s is given twice", kind, td_quote(name).text);
    is_given[*index] = true;
    return TD_OK;
}

static td_code add_input(key *k, const td_port *port, const td_tensor *tensor, key_input *added,
                         td_error *error)
{
    if (td_spec_check(&tensor->spec, "input", error) != TD_OK) {
        td_error_prefix(error, "%s", td_quote(port->name).text);
        return TD_INVALID_ARGUMENT;
    }
    td_spec_copy(&added->spec, &tensor->spec);
    const size_t bytes = port->steers ? td_spec_bytes(&tensor->spec) : 0;
    if (bytes > TD_MAX_STEERING_BYTES || (bytes > 0 && !tensor->data))
        return td_invalid(error,
                          "input %s has shape %s; it sets an option, so the model expects %s, with "
                          "at most %d values",
                          td_quote(port->name).text, td_shape_text(&tensor->spec.shape).text,
                          td_port_text(port).text, TD_MAX_RANK);
    if (bytes > 0)
        memcpy((char *)k + k->size, tensor->data, bytes);
    k->size += steering_room(port, &tensor->spec);
    return TD_OK;
}

static td_code add_inputs(key *k, td_ports ports, const td_input *inputs, size_t count,
                          td_error *error)
{
    bool is_given[TD_MAX_PORTS];
    memset(is_given, 0, ports.count);
    for (size_t i = 0; i < count; i++) {
        size_t port; /* found before k->inputs[i] is written, so i is within the ports' count */
        TD_TRY(find_port(ports, inputs[i].name, i, "input", is_given, &port, error));
        k->inputs[i].port = port;
        TD_TRY(add_input(k, &ports.at[port], &inputs[i].tensor, &k->inputs[i], error));
    }
    for (size_t i = 0; i < ports.count; i++)
        if (!is_given[i])
            return td_invalid(error, "input %s is missing; the model expects %s",
                              td_quote(ports.at[i].name).text, td_port_text(&ports.at[i]).text);
    return TD_OK;
}

static td_code add_outputs(key *k, td_ports ports, td_names names, td_error *error)
{
    bool is_given[TD_MAX_PORTS];
    memset(is_given, 0, ports.count);
    for (size_t i = 0; i < (names.count ? names.count : ports.count); i++) {
        size_t port = i;
        if (names.count)
            TD_TRY(find_port(ports, names.at[i], i, "output", is_given, &port, error));
        outputs_of(k)[k->output_count++] = port;
    }
    return TD_OK;
}

static key *new_key(const td_model_info *info)
{
    const size_t size =
        sizeof(key) + info->inputs.count * sizeof(key_input) + info->outputs.count * sizeof(size_t);
    size_t room = size;
    for (size_t i = 0; i < info->inputs.count; i++)
        room += info->inputs.at[i].steers ? TD_MAX_STEERING_BYTES : 0;
    key *k = calloc(1, room);
    if (k)
        *k = (key){size, info->inputs.count};
    return k;
}

static size_t slot_of(const key *k)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < k->size; i += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)k + i, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return (hash >> 32) % TD_CACHED_LOWERINGS;
}

static void build(const td_model *model, key *k, td_builder *b, td_lowering *lowering)
{
    const td_model_info *info = &model->info;
    td_term *given = TD_SCRATCH(b, td_term, k->input_count);
    td_term **inputs = TD_SCRATCH(b, td_term *, k->input_count);
    td_term **outputs = TD_SCRATCH(b, td_term *, info->outputs.count);
    td_term **results = TD_SCRATCH(b, td_term *, k->output_count);
    const char **names = TD_KEPT(b, const char *, k->output_count);

    const char *steering = (const char *)(outputs_of(k) + info->outputs.count);
    for (size_t i = 0; !b->code && i < k->input_count; i++) {
        const td_port *port = &info->inputs.at[k->inputs[i].port];
        given[i] = (td_term){k->inputs[i].spec, .is_exact = true, port->steers ? steering : NULL};
        steering += steering_room(port, &given[i].spec);
        inputs[k->inputs[i].port] = &given[i];
        td_check_input(b, port, &given[i]);
    }
    if (!b->code)
        model->form->build(model, b, inputs, outputs);
    if (b->code)
        return;
    for (size_t i = 0; i < k->output_count; i++) {
        results[i] = outputs[outputs_of(k)[i]];
        names[i] = info->outputs.at[outputs_of(k)[i]].name;
    }
    lowering->outputs = (td_names){k->output_count, names};
    td_builder_finish(b, given, k->input_count, results, k->output_count, lowering);
}

static void drop(entry *e)
{
    if (!e || atomic_fetch_sub(&e->references, 1) > 1)
        return;
    td_arena_clear(&e->arena);
    free(e->key);
    free(e);
}

/* Takes the key. */
static td_code make_entry(td_model *model, key **k, entry **made, td_error *error)
{
    entry *e = malloc(sizeof *e);
    if (!e)
        return td_out_of_memory(error);
    *e = (entry){.references = 1, model, *k};
    *k = NULL;
    td_builder b = {&e->arena};
    build(model, e->key, &b, &e->lowering);
    td_arena_clear(&b.scratch);
    if (b.code) {
        drop(e);
        return td_fail(error, b.code, "%s", b.error.message);
    }
    *made = e;
    return TD_OK;
}

static entry *find_cached(td_model *model, size_t slot, const key *k)
{
    pthread_mutex_lock(&model->cache_mutex);
    entry *e = model->cache[slot];
    if (e && e->key->size == k->size && memcmp(e->key, k, k->size) == 0)
        atomic_fetch_add(&e->references, 1);
    else
        e = NULL;
    pthread_mutex_unlock(&model->cache_mutex);
    return e;
}

static void cache(td_model *model, size_t slot, entry *e)
{
    atomic_fetch_add(&e->references, 1);
    pthread_mutex_lock(&model->cache_mutex);
    entry *replaced = model->cache[slot];
    model->cache[slot] = e;
    pthread_mutex_unlock(&model->cache_mutex);
    drop(replaced);
}

td_code td_model_lower(td_model *model, const td_input *inputs, size_t input_count,
                       td_names outputs, const td_lowering **lowering, td_error *error)
{
    TD_AUTO_FREE key *k = new_key(&model->info);
    if (!k)
        return td_out_of_memory(error);
    TD_TRY(add_inputs(k, model->info.inputs, inputs, input_count, error));
    TD_TRY(add_outputs(k, model->info.outputs, outputs, error));

    const size_t slot = slot_of(k);
    entry *e = find_cached(model, slot, k);
    if (!e) {
        TD_TRY(make_entry(model, &k, &e, error));
        cache(model, slot, e);
    }
    td_model_retain(model);
    *lowering = &e->lowering;
    return TD_OK;
}

void td_lowering_release(const td_lowering *lowering)
{
    if (!lowering)
        return;
    entry *e = (entry *)lowering;
    td_model *model = e->model;
    drop(e);
    td_model_release(model);
}

void td_model_clear_cache(td_model *model)
{
    for (size_t slot = 0; slot < TD_CACHED_LOWERINGS; slot++)
        drop(model->cache[slot]);
}
