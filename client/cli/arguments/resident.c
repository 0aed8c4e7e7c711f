#include "client/cli/arguments/resident.h"

#include <errno.h>
#include <string.h>

#include "core/error.h"
#include "core/program.h"

typedef struct parser {
    const char *next;
    resident_reference *reference;
    td_error *error;
} parser;

static bool take(parser *p, const char *token)
{
    p->next += strspn(p->next, " ");
    const bool found = strncmp(p->next, token, strlen(token)) == 0;
    p->next += found ? strlen(token) : 0;
    return found;
}

static bool take_integer(parser *p, int64_t *value)
{
    char *end;
    errno = 0;
    const int64_t read = strtoll(p->next, &end, 10);
    if (end == p->next || errno != 0)
        return false;
    p->next = end;
    *value = read;
    return true;
}

static td_code unexpected(const parser *p, const char *wanted)
{
    return td_invalid(p->error, "expected %s at %s", wanted,
                      *p->next ? td_quote(p->next).text : "the end");
}

static td_code add_view(parser *p, td_view view)
{
    resident_reference *to = p->reference;
    if (to->view_count == TD_MAX_VIEWS)
        return td_invalid(p->error, "it has too many views; there can be at most %d", TD_MAX_VIEWS);
    to->views[to->view_count++] = view;
    return TD_OK;
}

/* One item between brackets. A view of TD_VIEW_NONE stands for whole axes. */
static td_code read_item(parser *p, td_view *view)
{
    *view = (td_view){TD_VIEW_NONE, .end = TD_TO_END};
    if (take(p, "..."))
        return TD_OK;
    const bool has_begin = take_integer(p, &view->begin);
    if (!take(p, ":")) {
        *view = (td_view){TD_VIEW_SUBTENSOR, .index = view->begin};
        return has_begin ? TD_OK : unexpected(p, "an index or a range");
    }
    if (take_integer(p, &view->end) || view->begin != 0)
        view->kind = TD_VIEW_RANGE;
    int64_t step = 1;
    if (take(p, ":") && take_integer(p, &step) && step != 1)
        return td_invalid(p->error, "a view is one run of memory, so its step must be 1");
    return TD_OK;
}

static td_code read_subscript(parser *p)
{
    bool on_first_axis = true;
    do {
        td_view view;
        TD_TRY(read_item(p, &view));
        if (view.kind != TD_VIEW_NONE && !on_first_axis)
            return td_invalid(p->error, "a view is one run of memory, so only whole axes can "
                                        "follow a range, as in [2, 1:5, :]");
        if (view.kind != TD_VIEW_NONE)
            TD_TRY(add_view(p, view));
        on_first_axis = view.kind == TD_VIEW_SUBTENSOR;
    } while (take(p, ","));
    return take(p, "]") ? TD_OK : unexpected(p, "a comma or ]");
}

/* As in NumPy, the dimensions may come as a tuple. */
static td_code read_reshape(parser *p)
{
    td_view view = {TD_VIEW_RESHAPE};
    td_shape *shape = &view.shape;
    const bool tuple = take(p, "(");
    while (shape->rank < TD_MAX_RANK && take_integer(p, &shape->dims[shape->rank])) {
        shape->rank++;
        if (!take(p, ","))
            break;
    }
    if (!take(p, ")") || (tuple && !take(p, ")")))
        return unexpected(p, "up to ten dimensions and then )");
    return add_view(p, view);
}

static td_code read_view(parser *p)
{
    if (take(p, "["))
        return read_subscript(p);
    if (take(p, ".reshape("))
        return read_reshape(p);
    if (take(p, ".ravel()") || take(p, ".flatten()"))
        return add_view(p, (td_view){TD_VIEW_VECTOR});
    if (take(p, ".matrix()"))
        return add_view(p, (td_view){TD_VIEW_MATRIX});
    return unexpected(p, "[...], .reshape(...), .ravel() or .matrix()");
}

/* A name may hold dots, so a method is known by its parenthesis. */
static size_t name_length(const char *text)
{
    const size_t length = strcspn(text, "[(");
    const char *dot = text[length] == '(' ? memrchr(text, '.', length) : NULL;
    return dot ? (size_t)(dot - text) : length;
}

td_code parse_resident(const char *text, resident_reference *reference, td_error *error)
{
    TD_AUTO_FREE char *name = strndup(text, name_length(text));
    if (!name)
        return td_out_of_memory(error);
    TD_TRY(td_resident_name_check(name, error));
    *reference = (resident_reference){0};
    snprintf(reference->name, sizeof reference->name, "%s", name);

    parser p = {text + strlen(name), reference, error};
    td_code code = TD_OK;
    while (code == TD_OK && *p.next)
        code = read_view(&p);
    if (code != TD_OK)
        td_error_prefix(error, "%s", td_quote(text).text);
    return code;
}
