/* Shared memory as both ends see it: the descriptor socket's packets, and extents of regions. */
#pragma once

#include <stdint.h>

/* The descriptor socket is of type SOCK_SEQPACKET, at the gRPC socket's path with this added. */
#define TD_DESCRIPTOR_SUFFIX ".fd"

typedef enum td_region_command {
    TD_REGISTER = 1,   /* comes with one descriptor, and is answered */
    TD_UNREGISTER = 2, /* names a region that this connection registered; not answered */
} td_region_command;

/* A command and its answer alike. An answer that is not TD_OK goes on with its message. */
typedef struct td_region_packet {
    uint64_t code; /* a td_region_command, or a td_code */
    uint64_t region;
} td_region_packet;

/* The daemon puts an output in a request's room only from this size. */
enum { TD_ROOM_THRESHOLD = 16 << 10, TD_ROOM_ALIGNMENT = 64 };

typedef struct td_extent {
    uint64_t region; /* 0 for no extent */
    uint64_t offset, length;
} td_extent;

/* The part of a request that a td_graph cannot hold, since a pointer means nothing elsewhere. */
typedef struct td_sharing {
    td_extent *inputs;       /* one for each of the graph's */
    td_extent *destinations; /* likewise */
    td_extent room;
} td_sharing;
