/* What a misspelt word may have meant. */
#pragma once

typedef struct suggestion {
    char text[64];
} suggestion;

/* "; did you mean WORD?" or "". Spaces, commas or bars part the choices. */
suggestion suggest(const char *typed, const char *choices);
