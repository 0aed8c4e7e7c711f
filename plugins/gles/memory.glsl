/* Memory and threads, in GLSL ES 3.1. It has only 32-bit words, and buffers are padded to them. */

layout(local_size_x = GROUP) in;

layout(std140, binding = 0) uniform arguments_block { gpu_arguments arg; };
layout(std430, binding = 0) readonly buffer input_block { int input_words[]; };
layout(std430, binding = 1) restrict readonly buffer mask_block { int mask_words[]; };
layout(std430, binding = 2) buffer output_block { uint output_words[]; };
layout(std430, binding = 3) restrict writeonly buffer indices_block { uint index_words[]; };

#if LIKE_GPU
/* The same memory again, for aligned vectors. llvmpipe would only pay for the second path. */
layout(std430, binding = 0) readonly buffer input_vector_block { ivec4 input_vectors[]; };
layout(std430, binding = 2) writeonly buffer output_vector_block { uvec4 output_vectors[]; };
#endif

shared int cells[4 * WORDS * LOCAL_CELLS];

struct wide {
    uvec4 low, high;
};

/* Everything that a context holds is global here. */
#define context int
#define ENTER(c) context c = 0
#define KERNEL void main()
#define THREAD int(gl_LocalInvocationID.x)
#define GROUP_NUMBER int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)
#define BARRIER() memoryBarrierShared(); barrier()

wide split_word(ivec4 x)
{
    return wide(uvec4(x), uvec4(x >> 31));
}

/* The log of the number of elements in a word. */
int packing(int bytes)
{
    return 2 - (bytes >> 1);
}

ivec4 unpacked(ivec4 words, ivec4 at, int bytes)
{
    return bytes == 4 ? words : (words >> (((at * bytes) & 3) * 8)) & ((1 << (8 * bytes)) - 1);
}

#define FOUR(array, at) ivec4(array[(at).x], array[(at).y], array[(at).z], array[(at).w])

ivec4 gather_mask(context c, ivec4 at, int bytes)
{
    ivec4 word_at = at >> packing(bytes);
    return unpacked(FOUR(mask_words, word_at), at, bytes);
}

/* In the loads from here on, a lane that lies outside the input gets some other element. */
ivec4 gather_input(context c, ivec4 at, int bytes)
{
    ivec4 word_at = clamp(at, 0, arg.in_last) >> packing(bytes);
    return unpacked(FOUR(input_words, word_at), at, bytes);
}

int input_word(int word_at, int bytes)
{
    return input_words[clamp(word_at, 0, arg.in_last >> packing(bytes))];
}

/* Four elements, `spacing` apart, from as few words as hold them. */
ivec4 load_spaced(context c, int first, int spacing, int bytes)
{
#if LIKE_GPU
    if (bytes == 4 && spacing == 1 && (first & 3) == 0 && first >= 0 && first + 3 <= arg.in_last)
        return input_vectors[first >> 2];
#endif
    ivec4 at = first + spacing * ivec4(0, 1, 2, 3);
    if (bytes == 4 || bytes * spacing >= 4)
        return gather_input(c, at, bytes);
    ivec4 word_at = at >> packing(bytes), words = ivec4(input_word(word_at.x, bytes));
    for (int i = 1; i <= bytes * spacing; i++)
        if (word_at.w >= word_at.x + i)
            words = mix(words, ivec4(input_word(word_at.x + i, bytes)),
                        equal(word_at, ivec4(word_at.x + i)));
    return unpacked(words, at, bytes);
}

#define load_input(c, at, bytes) load_spaced(c, at, 1, bytes)
#define load_alternate(c, at, bytes) load_spaced(c, at, 2, bytes)
#define load_strided(c, at, stride) load_spaced(c, at, stride, 4)

/* Another thread may own the rest of a word. */
void store_bits(int word_at, uint bits, uint mask)
{
    if (mask == ~0u) {
        output_words[word_at] = bits;
    } else if (mask != 0u) {
        atomicAnd(output_words[word_at], ~mask);
        atomicOr(output_words[word_at], bits & mask);
    }
}

/* The first `size` bytes of `bits`, at any byte. */
void store_bytes(int at, uint bits, int size)
{
    uint mask = size > 0 ? ~0u >> (8 * max(4 - size, 0)) : 0u;
    int shift = (at & 3) * 8;
    store_bits(at >> 2, bits << shift, mask << shift);
    store_bits((at >> 2) + 1, bits >> 1 >> (31 - shift), mask >> 1 >> (31 - shift));
}

#define STORE_WIDE(array, at, x, count)          \
    for (int i = 0; i < 4; i++)                  \
        if (i < count) {                         \
            array[2 * (at + i)] = x.low[i];      \
            array[2 * (at + i) + 1] = x.high[i]; \
        }

void store_output(context c, int at, wide x, int count, int bytes)
{
#if LIKE_GPU
    if (bytes == 4 && count == 4 && (at & 3) == 0) {
        output_vectors[at >> 2] = x.low;
        return;
    }
#endif
    if (bytes == 8) {
        STORE_WIDE(output_words, at, x, count)
    } else if (bytes == 4) {
        for (int i = 0; i < 4; i++)
            if (i < count)
                output_words[at + i] = x.low[i];
    } else {
        uvec4 v = x.low & ((1u << (8 * bytes)) - 1u);
        uvec2 pairs = v.xz | (v.yw << (8 * bytes));
        store_bytes(at * bytes, bytes == 1 ? pairs.x | (pairs.y << 16) : pairs.x, count * bytes);
        if (bytes == 2)
            store_bytes(2 * at + 4, pairs.y, 2 * count - 4);
    }
}

void store_indices(context c, int at, wide x, int count)
{
    STORE_WIDE(index_words, at, x, count)
}

void store_local(context c, int at, ivec4 x)
{
    for (int i = 0; i < 4; i++)
        cells[at + i] = x[i];
}

ivec4 load_local(context c, int at)
{
    return FOUR(cells, at + ivec4(0, 1, 2, 3));
}
