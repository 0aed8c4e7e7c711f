#include "daemon/access/tokens.h"

#include <openssl/sha.h>
#include <stdio.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "core/error.h"
#include "daemon/ini_text.h"

enum { SHORTEST_TOKEN = 16, LONGEST_TOKEN = 4096, LONGEST_NAME = 64 };

#define ALPHANUMERIC "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

struct td_tokens {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    td_grant grant;
    UT_hash_handle hh;
};

/* A day alone means its start. Times are UTC. */
static bool parse_date(const char *text, int64_t *seconds)
{
    static const char *const forms[] = {"%F", "%FT%TZ", "%FT%T", "%F %T", "%F %R"};
    for (size_t i = 0; i < TD_COUNT(forms); i++) {
        struct tm parts = {0};
        const char *end = strptime(text, forms[i], &parts);
        if (end && !*end) {
            const int day = parts.tm_mday;
            *seconds = timegm(&parts);
            return parts.tm_mday == day && parts.tm_year >= 70;
        }
    }
    return false;
}

static td_code read_grant(const char *name, const char *expiry, td_grant *grant, td_error *error)
{
    const size_t length = strlen(name);
    if (length == 0 || length > LONGEST_NAME || strspn(name, ALPHANUMERIC "_-.@/") != length)
        return td_invalid(error,
                          "a name must have 1 to %d letters, digits and characters of \"_-.@/\"",
                          LONGEST_NAME);
    *grant = (td_grant){{TD_TOKEN_HOLDER}, TD_NEVER};
    if (*expiry && !parse_date(expiry, &grant->expires))
        return td_invalid(error, "what follows the token must be a date in UTC, such as 2030-01-31 "
                                 "or 2030-01-31T12:00:00Z");
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)name, length, digest);
    memcpy(grant->identity.digest, digest, sizeof grant->identity.digest);
    snprintf(grant->name, sizeof grant->name, "token %s", name);
    return TD_OK;
}

static td_code add_token(void *table, const char *name, const char *value, td_error *error)
{
    td_tokens **tokens = table;
    const size_t length = strcspn(value, " \t");
    if (length < SHORTEST_TOKEN || length > LONGEST_TOKEN ||
        strspn(value, ALPHANUMERIC "-._~+/=") != length)
        return td_invalid(error,
                          "a line must be NAME = TOKEN, and a token must have %d to %d letters, "
                          "digits and characters of \"-._~+/=\"; `openssl rand -hex 32` makes one",
                          SHORTEST_TOKEN, LONGEST_TOKEN);
    if (td_tokens_find(*tokens, value, length))
        return td_invalid(error, "the token is on an earlier line too");
    td_grant grant;
    TD_TRY(read_grant(name, value + length + strspn(value + length, " \t"), &grant, error));

    td_tokens *added = malloc(sizeof *added);
    if (!added)
        return td_out_of_memory(error);
    *added = (td_tokens){.grant = grant};
    SHA256((const unsigned char *)value, length, added->digest);
    HASH_ADD(hh, *tokens, digest, sizeof added->digest, added);
    if (added->hh.tbl)
        return TD_OK;
    free(added);
    return td_out_of_memory(error);
}

td_code td_tokens_parse(td_tokens **tokens, const char *source, const char *text, td_error *error)
{
    return td_ini_parse(source, text, add_token, tokens, error);
}

const td_grant *td_tokens_find(td_tokens *tokens, const void *token, size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256(token, length, digest);
    td_tokens *found;
    HASH_FIND(hh, tokens, digest, sizeof digest, found);
    return found ? &found->grant : NULL;
}

void td_tokens_clear(td_tokens **tokens)
{
    td_tokens *each = *tokens;
    HASH_CLEAR(hh, *tokens);
    for (td_tokens *next; each; each = next) {
        next = each->hh.next;
        free(each);
    }
}
