/* A server's address, as gRPC is to be given it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include <tensord/status.h>

typedef struct td_target {
    char uri[PATH_MAX];
    char turned[PATH_MAX]; /* the same from a random start, or new clients would all begin alike */
    char authority[320];   /* "" for the one that the URI implies */
} td_target;

/* The user's own daemon, unless only the system's is there. The result may lie in `room`. */
const char *td_default_address(char room[static PATH_MAX]);

/* Looks up the names in a list. gRPC looks up a single name itself, and again when it must. */
td_code td_target_of(const char *address, td_target *target, td_error *error);

/* Whether every HOST:PORT of the address is on this machine. */
bool td_is_all_loopback(const char *address);

/* 0 if a daemon listens at the path, or else the errno that says why not. */
int td_probe(const char *path);
