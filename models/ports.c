/* A model's inputs and outputs, and what is said when a value does not fit one. */
#include <string.h>

#include "models/form.h"

void td_roster_add(td_roster *roster, const char *item)
{
    const size_t used = strlen(roster->text), room = sizeof roster->text - used;
    if (used >= 3 && strcmp(roster->text + used - 3, "...") == 0)
        return;
    const bool fits = strlen(item) + sizeof ", , ..." <= room;
    snprintf(roster->text + used, room, "%s%s", used ? ", " : "", fits ? item : "...");
}

td_port_string td_port_text(const td_port *port)
{
    td_port_string string;
    snprintf(string.text, sizeof string.text, "%s %s",
             port->dtype ? td_dtype_name(port->dtype) : "any type",
             port->shape.rank == TD_DYNAMIC ? "of any shape" : td_shape_text(&port->shape).text);
    return string;
}

const td_port *td_ports_find(td_ports ports, const char *name)
{
    for (size_t i = 0; name && i < ports.count; i++)
        if (strcmp(ports.at[i].name, name) == 0)
            return &ports.at[i];
    return NULL;
}

td_code td_port_index(td_ports ports, const char *name, const char *kind, size_t *index,
                      td_error *error)
{
    const td_port *port = td_ports_find(ports, name);
    if (port) {
        *index = (size_t)(port - ports.at);
        return TD_OK;
    }
    td_roster names = {""};
    for (size_t i = 0; i < ports.count; i++)
        td_roster_add(&names, td_quote(ports.at[i].name).text);
    return td_invalid(error, "the model has no %s %s; it has %s", kind,
                      td_quote(name ? name : "").text, ports.count ? names.text : "none");
}

static bool shape_fits(const td_shape *wanted, const td_shape *shape)
{
    if (wanted->rank == TD_DYNAMIC || shape->rank == TD_DYNAMIC)
        return true;
    bool fits = wanted->rank == shape->rank;
    for (int axis = 0; fits && axis < shape->rank; axis++)
        fits = wanted->dims[axis] == shape->dims[axis] || wanted->dims[axis] == TD_DYNAMIC ||
               shape->dims[axis] == TD_DYNAMIC;
    return fits;
}

void td_check_input(td_builder *b, const td_port *port, const td_term *term)
{
    const td_spec *spec = &term->spec;
    if (port->dtype && spec->dtype && port->dtype != spec->dtype)
        td_refuse(b, TD_INVALID_ARGUMENT, "input %s has type %s; the model expects %s",
                  td_quote(port->name).text, td_dtype_name(spec->dtype), td_port_text(port).text);
    if (!shape_fits(&port->shape, &spec->shape))
        td_refuse(b, TD_INVALID_ARGUMENT, "input %s has shape %s; the model expects %s",
                  td_quote(port->name).text, td_shape_text(&spec->shape).text,
                  td_port_text(port).text);
}
