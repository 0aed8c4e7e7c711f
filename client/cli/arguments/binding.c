#include "client/cli/arguments/binding.h"

#include <string.h>
#include <unistd.h>

#include "client/cli/files/place.h"
#include "core/error.h"

const char *bound_word(const options *o, const char *word)
{
    const char *equals = o->commands & (RUN | INFER) ? strchr(word, '=') : NULL;
    return equals && access(word, F_OK) != 0 ? equals + 1 : NULL;
}

const char *subject_word(const options *o, const char *word)
{
    const char *bound = bound_word(o, word);
    if (!bound)
        return word;
    return o->frames && (is_stream(bound) || !o->inputs[1]) ? bound : NULL;
}

static const char *owner(const options *o)
{
    return o->commands & INFER ? "model" : "graph";
}

static td_code find_input(const options *o, td_names inputs, const char *binding, size_t *index,
                          td_error *error)
{
    char names[256] = "";
    for (*index = 0; *index < inputs.count; ++*index) {
        const char *name = inputs.at[*index];
        if (strncmp(binding, name, strlen(name)) == 0 &&
            binding + strlen(name) == strchr(binding, '='))
            return TD_OK;
        snprintf(strchr(names, 0), sizeof names - strlen(names), "%s%s", *index ? ", " : "",
                 td_quote(name).text);
    }
    return td_invalid(error, "%s names none of the %s's inputs, which are: %s",
                      td_quote(binding).text, owner(o), names);
}

td_code bind_words(const options *o, td_names inputs, const char **words, td_error *error)
{
    size_t left = inputs.count, index;
    for (char *const *word = o->inputs; *word; word++) {
        if (!bound_word(o, *word))
            continue;
        TD_TRY(find_input(o, inputs, *word, &index, error));
        if (subject_word(o, *word))
            continue;
        if (words[index])
            return td_invalid(error, "the input %s is given twice",
                              td_quote(inputs.at[index]).text);
        words[index] = bound_word(o, *word);
        left--;
    }
    if (left == 1 && o->input)
        return TD_OK;

    index = 0;
    for (char *const *word = o->inputs; *word; word++) {
        if (!subject_word(o, *word))
            continue;
        while (index < inputs.count && words[index])
            index++;
        if (index == inputs.count)
            return td_invalid(error,
                              "%s is one input too many; the %s has %zu. For a batch, name all "
                              "the others",
                              td_quote(*word).text, owner(o), inputs.count);
        words[index] = subject_word(o, *word);
    }
    for (index = 0; index < inputs.count; index++)
        if (!words[index])
            return td_invalid(error, "the %s needs the input %s; add it as NAME=IN%s", owner(o),
                              td_quote(inputs.at[index]).text,
                              o->commands & INFER ? ". `tensorctl models` gives its shape" : "");
    return TD_OK;
}
