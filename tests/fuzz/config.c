/* The daemon's config file, and its file of tokens. */
#include "daemon/ops/config.h"

#include <string.h>

#include "core/util.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    td_error error = {0};
    TD_AUTO_FREE char *text = strndup((const char *)data, size);
    TD_CLEANUP(td_settings_clear) td_settings settings = {0};
    REQUIRE(text && td_settings_init(&settings, &error) == TD_OK);
    accepted(td_config_parse(&settings, &(td_command_line){"tensord.conf"}, text, &error), &error);

    TD_CLEANUP(td_tokens_clear) td_tokens *tokens = NULL;
    accepted(td_tokens_parse(&tokens, "tokens", text, &error), &error);
    REQUIRE(!td_tokens_find(tokens, "", 0));
    return 0;
}
