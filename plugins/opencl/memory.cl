/* Memory and threads, in OpenCL C. Buffers may be a client's own memory, so no byte outside a
 * tensor is touched, and nothing is taken to be aligned beyond its element. */

STRUCT(wide)
{
    uint4 low, high;
};

STRUCT(context)
{
    constant gpu_arguments *arguments;
    global const uchar *input, *mask;
    global uchar *output, *indices;
    local word *cells;
};

#define arg (*c.arguments)

#define KERNEL                                                                          \
    kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void run(                 \
        constant gpu_arguments *restrict arguments, global const uchar *restrict input, \
        global const uchar *restrict mask, global uchar *restrict output,               \
        global uchar *restrict indices)
#define ENTER(c)                            \
    local word4 cells[WORDS * LOCAL_CELLS]; \
    context c = {arguments, input, mask, output, indices, (local word *)cells}
#define THREAD ((int)get_local_id(0))
#define GROUP_NUMBER ((int)(get_group_id(1) * get_num_groups(0) + get_group_id(0)))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)

INLINE wide split_word(word4 x)
{
    wide halves = {convert_uint4(x), convert_uint4(x >> (FP64 ? 32 : 31))};
    return halves;
}

/* Some GPUs move a vector in one instruction only if the compiler knows it to be aligned. */
#define IS_ALIGNED(pointer, bytes) (LIKE_GPU && ((size_t)(pointer) & ((bytes)-1)) == 0)

/* `read` takes a type. Every element is widened with zeros. */
#define BY_SIZE(bytes, read)                \
    ((bytes) == 1   ? to_word(read(uchar))  \
     : (bytes) == 2 ? to_word(read(ushort)) \
     : (bytes) == 4 ? to_word(read(uint))   \
                    : to_word(read(word)))

INLINE word4 gather(global const uchar *memory, int4 at, int bytes)
{
#define ONE(type, lane) ((global const type *)memory)[at.lane]
#define SCATTERED(type) (type##4)(ONE(type, x), ONE(type, y), ONE(type, z), ONE(type, w))
    return BY_SIZE(bytes, SCATTERED);
}

INLINE int4 gather_mask(context c, int4 at, int bytes)
{
    return convert_int4(gather(c.mask, at, bytes));
}

/* In the loads from here on, a lane that lies outside the input gets some other element. */
INLINE word4 gather_input(context c, int4 at, int bytes)
{
    return gather(c.input, clamp(at, (int4)(0), (int4)(arg.in_last)), bytes);
}

INLINE word4 load_input(context c, int at, int bytes)
{
#define ALIGNED(type) *(global const type##4 *)((global const type *)c.input + at)
#define ADJACENT(type) vload4(0, (global const type *)c.input + at)
    if (at < 0 || at > arg.in_last - 3)
        return gather_input(c, at + (int4)(0, 1, 2, 3), bytes);
    if (IS_ALIGNED(c.input + at * bytes, 4 * bytes))
        return BY_SIZE(bytes, ALIGNED);
    return BY_SIZE(bytes, ADJACENT);
}

/* Of 4-byte elements. */
INLINE word4 load_strided(context c, int at, int stride)
{
    if (stride == 1)
        return load_input(c, at, 4);
    return gather_input(c, at + stride * (int4)(0, 1, 2, 3), 4);
}

INLINE word4 load_alternate(context c, int at, int bytes)
{
#define ALTERNATE(type) vload8(0, (global const type *)c.input + at).even
    if (at >= 0 && at <= arg.in_last - 7)
        return BY_SIZE(bytes, ALTERNATE);
    return gather_input(c, at + (int4)(0, 2, 4, 6), bytes);
}

/* Of fewer than four lanes, the later stores overwrite those that were not wanted. */
#define STORE(type, value, memory, at, count)               \
    do {                                                    \
        const type##4 lanes = convert_##type##4(value);     \
        global type *to = (global type *)(memory) + (at);   \
        if ((count) >= 4 && IS_ALIGNED(to, sizeof lanes)) { \
            *(global type##4 *)to = lanes;                  \
        } else if ((count) >= 4) {                          \
            vstore4(lanes, 0, to);                          \
        } else if ((count) > 0) {                           \
            to[(count)-1] = lanes.z;                        \
            to[(count) >> 1] = lanes.y;                     \
            to[0] = lanes.x;                                \
        }                                                   \
    } while (0)

INLINE void store(global uchar *memory, int at, wide x, int count, int bytes)
{
    if (bytes == 1) {
        STORE(uchar, x.low, memory, at, count);
    } else if (bytes == 2) {
        STORE(ushort, x.low, memory, at, count);
    } else if (bytes == 4) {
        STORE(uint, x.low, memory, at, count);
    } else {
        STORE(uint, (uint4)(x.low.x, x.high.x, x.low.y, x.high.y), memory, 2 * at, 2 * count);
        STORE(uint, (uint4)(x.low.z, x.high.z, x.low.w, x.high.w), memory, 2 * at + 4,
              2 * count - 4);
    }
}

INLINE void store_output(context c, int at, wide x, int count, int bytes)
{
    store(c.output, at, x, count, bytes);
}

INLINE void store_indices(context c, int at, wide x, int count)
{
    store(c.indices, at, x, count, 8);
}

/* `at` is a multiple of 4 for a store. */
INLINE void store_local(context c, int at, word4 x)
{
    *(local word4 *)(c.cells + at) = x;
}

INLINE word4 load_local(context c, int at)
{
    return vload4(0, c.cells + at);
}
