/* Specs that a model declares, in which the rank or any dimension may be TD_DYNAMIC. */
#pragma once

#include <tensord/op.h>

/* td_spec_check, for the part that is known. */
static inline td_code td_declared_spec_check(const td_spec *declared, const char *field,
                                             td_error *error)
{
    td_spec known = *declared;
    if (known.shape.rank == TD_DYNAMIC)
        known.shape.rank = 0;
    for (int axis = 0; axis < TD_MAX_RANK; axis++)
        if (known.shape.dims[axis] == TD_DYNAMIC)
            known.shape.dims[axis] = 1;
    return td_spec_check(&known, field, error);
}

static inline bool td_spec_fits(const td_spec *spec, const td_spec *declared)
{
    const td_shape *shape = &declared->shape;
    for (int64_t axis = 0; shape->rank == spec->shape.rank && axis < shape->rank; axis++)
        if (shape->dims[axis] != TD_DYNAMIC && shape->dims[axis] != spec->shape.dims[axis])
            return false;
    return spec->dtype == declared->dtype &&
           (shape->rank == TD_DYNAMIC || shape->rank == spec->shape.rank);
}
