/* The first elements become candidates if their keys are within a limit, and later ones if they
 * beat the worst candidate. When there are enough, all but the k best are dropped. So most of a
 * long line is only compared with one value, in its own type. */
#include "plugins/cpu/glue/shortlist.h"

#include <string.h>

#include "plugins/cpu/glue/gather.h"

enum {
    CHUNK = 1024,
    CHALLENGERS = 2048,  /* elements compared at a time */
    FEW = 64,            /* candidates that are quicker to rank than to thin out */
    RANKED_VECTORS = 12, /* of candidates that are quicker to rank than to sort */
    MOST_RANKED = RANKED_VECTORS * MOST_LANES,
    RADIX = 256, /* of the sort */
};

ALWAYS_INLINE int64_t key_at(int size, const void *keys, int64_t i)
{
    return size == 4 ? ((const int32_t *)keys)[i] : ((const int64_t *)keys)[i];
}

ALWAYS_INLINE void set_key(int size, void *keys, int64_t i, int64_t key)
{
    if (size == 4)
        ((int32_t *)keys)[i] = (int32_t)key;
    else
        ((int64_t *)keys)[i] = key;
}

static int64_t worst_key(const shortlist *s)
{
    return s->size == 4 ? INT32_MAX : INT64_MAX;
}

static int64_t crowd(const shortlist *s)
{
    return 2 * s->k + FEW;
}

void shortlist_init(shortlist *s, int64_t length)
{
    const int64_t capacity = td_min(crowd(s) + CHALLENGERS, length),
                  chunk = td_min(length, CHALLENGERS);
    s->size = size_of(s->input.to);
    s->keys = scratch_take(s->worker, capacity, s->input.to);
    s->spare_keys = scratch_take(s->worker, capacity, s->input.to);
    s->positions = scratch_take(s->worker, capacity, I64);
    s->spare_positions = scratch_take(s->worker, s->k, I64);
    s->chunk_values = scratch_take(s->worker, chunk, s->input.to);
    s->chunk_keys = scratch_take(s->worker, chunk, s->input.to);
    s->at_most = s->tools.glue->find_binary(TD_BINARY_LE, s->input.from);
}

/* The k-th lowest key, or any limit that exactly k keys are within. */
static int64_t limit_for_k(shortlist *s, const void *keys, int64_t count)
{
    if (count <= FEW / 2) {
        s->tools.glue->rank(s->size, s->spare_keys, keys, count);
        int64_t limit = INT64_MIN;
        for (int64_t i = 0; i < count; i++) {
            const int64_t key = key_at(s->size, keys, i);
            limit = td_max(limit, key_at(s->size, s->spare_keys, i) < s->k ? key : INT64_MIN);
        }
        return limit;
    }
    int64_t low = -worst_key(s) - 1, high = worst_key(s);
    while (low < high) {
        if (count > CHUNK)
            checkpoint(s->worker);
        const int64_t middle = low + (int64_t)(((uint64_t)high - (uint64_t)low) / 2);
        const int64_t within = s->tools.glue->count_at_most(s->size, keys, count, middle);
        if (within == s->k)
            return middle;
        low = within < s->k ? middle + 1 : low;
        high = within < s->k ? high : middle;
    }
    return low;
}

/* Keeps the k best candidates. */
ALWAYS_INLINE void thin_out_keys(shortlist *s, int size)
{
    const int64_t limit = limit_for_k(s, s->keys, s->count), count = s->count;
    int64_t ties = s->k - (limit > -worst_key(s) - 1
                               ? s->tools.glue->count_at_most(size, s->keys, count, limit - 1)
                               : 0);
    void *keys = s->keys;
    int64_t *positions = s->positions;
    for (int64_t i = 0, kept = 0; i < count; i++) {
        const int64_t key = key_at(size, keys, i);
        set_key(size, keys, kept, key);
        positions[kept] = positions[i];
        kept += (key < limit) | ((key == limit) & (ties > 0));
        ties -= key == limit;
    }
    s->count = s->k;
}

static void thin_out(shortlist *s)
{
    if (s->size == 4)
        thin_out_keys(s, 4);
    else
        thin_out_keys(s, 8);
}

/* Dealt into this many columns, the first keys give a limit cheaply: k of the columns have a key
 * within it. */
static int64_t column_count(const shortlist *s)
{
    return td_round_up(2 * s->k, MOST_LANES);
}

static void make_keys(shortlist *s, void *keys, const void *elements, int64_t count)
{
    s->tools.glue->make_keys(s->input.to, s->smallest, keys,
                             cast_view(s->tools, &s->input, s->chunk_values, elements, count),
                             count);
}

static void admit_likely(shortlist *s, const char *line, int64_t count)
{
    const glue_kernels *glue = s->tools.glue;
    const int64_t columns = column_count(s);
    make_keys(s, s->chunk_keys, line, count);
    glue->lowest_in_columns(s->size, s->keys, s->chunk_keys, count / columns, columns);
    s->count = glue->keep_at_most(s->size, s->keys, s->positions, s->chunk_keys, count,
                                  limit_for_k(s, s->keys, columns));
}

/* Every element before these is a candidate already. */
static void admit_all(shortlist *s, const char *line, int64_t first, int64_t count)
{
    make_keys(s, (char *)s->keys + first * s->size, line + first * size_of(s->input.from), count);
    int64_t *positions = s->positions;
    for (int64_t i = first; i < first + count; i++)
        positions[i] = i;
    s->count = first + count;
}

static int64_t worst_position(const shortlist *s)
{
    int64_t worst = INT64_MIN, position = 0;
    for (int64_t i = 0; i < s->count; i++) {
        const int64_t key = key_at(s->size, s->keys, i);
        position = key >= worst ? s->positions[i] : position;
        worst = td_max(key, worst);
    }
    return position;
}

/* Admits the elements that beat `rival`, and any that a NaN leaves in doubt. */
static void admit_challengers(shortlist *s, const char *line, int64_t first, int64_t count,
                              const char *rival)
{
    /* The kernel takes at least a block, so a short tail starts early. */
    const int size = size_of(s->input.from);
    const int64_t early = td_max(BLOCK - count, 0);
    _Alignas(MAX_VECTOR) uint8_t lost[CHALLENGERS + BLOCK];
    binary_rows job = {(char *)lost, .rows = 1, .width = early + count};
    job.sources[s->smallest] = (binary_source){line + (first - early) * size};
    job.sources[!s->smallest] = (binary_source){rival, .repeats = true};
    s->at_most(&job);
    memset(lost + early + count, 1, BLOCK);

    int64_t *positions = s->positions + s->count;
    const int64_t found = s->tools.glue->find_zeros(positions, lost + early, first, count);
    if (found == 0)
        return;
    gather(size, s->chunk_keys, line, (picks){positions, found, first + count, 1});
    make_keys(s, (char *)s->keys + s->count * s->size, s->chunk_keys, found);
    s->count += found;
}

static void gather_candidates(shortlist *s, const char *line, int64_t length)
{
    int64_t first = 0;
    for (s->count = 0; s->count < s->k; first += CHUNK) {
        checkpoint(s->worker);
        const int64_t count = td_min(length - first, CHUNK);
        if (count >= 2 * column_count(s))
            admit_likely(s, line, count);
        else
            admit_all(s, line, first, count);
    }
    for (const char *rival = NULL; first < length; first += CHALLENGERS) {
        checkpoint(s->worker);
        const bool crowded = s->count >= crowd(s);
        if (crowded)
            thin_out(s);
        if (crowded || !rival)
            rival = line + worst_position(s) * size_of(s->input.from);
        admit_challengers(s, line, first, td_min(length - first, CHALLENGERS), rival);
    }
}

/* Sorts exactly k candidates, a byte at a time from the lowest. Returns their positions. */
ALWAYS_INLINE const int64_t *radix_sort(shortlist *s, int size)
{
    const int64_t count = s->k;
    const uint64_t sign = UINT64_C(1) << (8 * size - 1);
    void *keys[2] = {s->keys, s->spare_keys};
    int64_t *positions[2] = {s->positions, s->spare_positions};
    int64_t next[sizeof(int64_t)][RADIX];
    memset(next, 0, (size_t)size * sizeof next[0]);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t key = (uint64_t)key_at(size, s->keys, i) ^ sign;
        _Pragma("GCC unroll 8") for (int byte = 0; byte < size; byte++)
            next[byte][key >> 8 * byte & 0xff]++;
    }

    int from = 0;
    for (int byte = 0; byte < size; byte++) {
        checkpoint(s->worker);
        int64_t *places = next[byte];
        if (places[((uint64_t)key_at(size, keys[from], 0) ^ sign) >> 8 * byte & 0xff] == count)
            continue;
        for (int64_t digit = 0, sum = 0; digit < RADIX; digit++) {
            sum += places[digit];
            places[digit] = sum - places[digit];
        }
        for (int64_t i = 0; i < count; i++) {
            const int64_t key = key_at(size, keys[from], i);
            const int64_t place = places[((uint64_t)key ^ sign) >> 8 * byte & 0xff]++;
            set_key(size, keys[!from], place, key);
            positions[!from][place] = positions[from][i];
        }
        from = !from;
    }
    return positions[from];
}

/* Equal keys have the same rank, and take the places from there on in turn. */
ALWAYS_INLINE void place_by_rank(shortlist *s, int size, int64_t *best)
{
    uint8_t taken[MOST_RANKED] = {0};
    int64_t sorted[MOST_RANKED];
    s->tools.glue->rank(size, s->spare_keys, s->keys, s->count);
    for (int64_t i = 0; i < s->count; i++) {
        const int64_t rank = key_at(size, s->spare_keys, i);
        sorted[rank + taken[rank]++] = s->positions[i];
    }
    memcpy(best, sorted, (size_t)s->k * sizeof *best);
}

ALWAYS_INLINE void sort_candidates(shortlist *s, int size, int64_t *best)
{
    const int64_t most_ranked = td_max(RANKED_VECTORS * s->tools.core->vector_bytes / size, FEW);
    if (s->count > s->k && s->count > td_min(s->k + FEW, most_ranked))
        thin_out(s);
    if (s->count > most_ranked)
        memcpy(best, radix_sort(s, size), (size_t)s->k * sizeof *best);
    else
        place_by_rank(s, size, best);
}

void shortlist_select(shortlist *s, int64_t *best, const char *line, int64_t length)
{
    gather_candidates(s, line, length);
    if (s->size == 4)
        sort_candidates(s, 4, best);
    else
        sort_candidates(s, 8, best);
}
