/* The recipes that add or multiply: which lanes are wide enough, and what to try when they are not.
 */
#pragma once

#include "plugins/cpu/recipe.h"

/* Fills in the methods. */
void plan_arithmetic(recipe *r, const kernels *k);
