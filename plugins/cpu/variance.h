/* The ways to find a variance, which recipe.h lists among the endings. */
#pragma once

#include "plugins/cpu/values.h"

/* In the method's real type. It may decline the tile. */
values variance_of(tile *t, const method *m);
