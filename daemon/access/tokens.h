/* Bearer tokens. A table keeps only their digests, so a look-up's time tells nothing of them. */
#pragma once

#include <tensord/status.h>

#include "daemon/access/grant.h"

/* NULL is the empty table. */
typedef struct td_tokens td_tokens;

/* Adds the lines NAME = TOKEN [EXPIRY]. Clear the table even if this fails. */
td_code td_tokens_parse(td_tokens **tokens, const char *source, const char *text, td_error *error);

/* NULL if there is no such token. It may have expired. */
const td_grant *td_tokens_find(td_tokens *tokens, const void *token, size_t length);

void td_tokens_clear(td_tokens **tokens);
