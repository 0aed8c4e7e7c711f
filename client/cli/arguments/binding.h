/* Which word of a command line goes to which input of a graph or a model. */
#pragma once

#include "client/cli/arguments/options.h"

/* The IN of NAME=IN, or NULL. A file may have such a name too. */
const char *bound_word(const options *o, const char *word);

/* The IN that one of o->inputs may give the subject (see request.h), or NULL. */
const char *subject_word(const options *o, const char *word);

/* Gives each input its IN. Words without a name go in order to the inputs that are left; if that is
 * one input, it is the subject, and its IN is NULL. */
td_code bind_words(const options *o, td_names inputs, const char **words, td_error *error);
