/* The second step of whole_conv.h: a block's products, in floats or in integers. */

/* One chunk of weights, and what is asked for from memory while it is in use. */
typedef struct {
    const float *weights;
    const float *scales; /* of the next tiles, if they are in integers */
    const char *ahead;
    int64_t tile_sums;
    int64_t vectors, plane, lines; /* `lines` are asked for with each vector of channels */
    int fresh;                     /* the sums start from zero */
} Chunk;

INLINE void add_products_fixed(const int rows, Chunk *chunk, const float *inputs, float *to) {
    const int vectors = 2;
    const int64_t spacing = chunk->tile_sums;
    Sums sums;
    EACH_SUM sums[r][v] = chunk->fresh ? splat(0.0f) : load(to + r * spacing + v * LANES);
    const float *weights = chunk->weights;
    const char *ahead = chunk->ahead;
    for (int64_t n = 0; n < chunk->vectors; n++, inputs += chunk->plane) {
        for (int64_t line = 0; line < chunk->lines; line++, ahead += 64)
            __builtin_prefetch(ahead, 0, 2);
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            if (lane * 16 < rows * LANES) __builtin_prefetch(inputs + chunk->plane + lane * 16);
            ACCUMULATE(inputs[r * LANES + lane], r % 2);
        }
    }
    chunk->ahead = ahead;
    EACH_SUM store(to + r * spacing + v * LANES, sums[r][v]);
}

/* Tiles go TILE_ROWS at a time, and the last few in thirds of that. Both buffers have the room. */
#define EACH_STRIP(add)                                                        \
    for (; tiles > 2 * TILE_ROWS / 3; tiles -= TILE_ROWS) {                    \
        add(TILE_ROWS, chunk, inputs, sums);                                   \
        inputs += TILE_ROWS * LANES, sums += TILE_ROWS * chunk->tile_sums;     \
    }                                                                          \
    if (tiles > TILE_ROWS / 3) add(2 * TILE_ROWS / 3, chunk, inputs, sums);    \
    else if (tiles > 0) add(TILE_ROWS / 3, chunk, inputs, sums)

static TARGET __attribute__((noinline)) void add_products(Chunk *chunk, int64_t tiles,
                                                          const float *inputs, float *sums) {
    EACH_STRIP(add_products_fixed);
}

INLINE void add_integers_fixed(const int rows, Chunk *chunk, const float *inputs, float *to) {
#if HAS_INTEGERS
    const int vectors = 2;
    Totals totals;
    EACH_SUM totals[r][v] = (ivec){0};
    const float *columns = chunk->weights, *weights = columns + PANEL, *scales = chunk->scales;
    const char *ahead = chunk->ahead;
    for (int64_t n = 0; n < chunk->vectors; n++, inputs += chunk->plane, weights += LANES * PANEL) {
        for (int64_t line = 0; line < chunk->lines; line++, ahead += 64)
            __builtin_prefetch(ahead, 0, 2);
        UNROLLED for (int at = 0; at < rows * LANES; at += LINE)
            __builtin_prefetch(inputs + chunk->plane + at);
        add_words(rows, totals, weights, inputs);
    }
    chunk->ahead = ahead, chunk->scales += rows;
    const int64_t fresh = chunk->fresh, spacing = chunk->tile_sums;
    const vec column_scales[2] = {load(columns), load(columns + LANES)};
    UNROLLED for (int r = 0; r < rows; r++, to += spacing) {
        const vec scale = splat(scales[r]);
        UNROLLED for (int v = 0; v < 2; v++) {
            const vec before = fresh ? splat(0.0f) : load(to + v * LANES);
            store(to + v * LANES, add_scaled(before, totals[r][v], column_scales[v], scale));
        }
    }
#endif
}

static TARGET __attribute__((noinline)) void add_integers(Chunk *chunk, int64_t tiles,
                                                          const float *inputs, float *sums) {
    EACH_STRIP(add_integers_fixed);
}

#ifndef WIDEN_SHORTS
#define WIDEN_SHORTS(v) __builtin_convertvector(v, ivec)
#define WIDEN_OCTETS(v) WIDEN_SHORTS(__builtin_convertvector(v, shorts))
#endif
typedef int16_t shorts __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
typedef int8_t octets __attribute__((vector_size(LANES), aligned(1), may_alias));

/* A chunk in fixed point is a scale for each column, the high 16 bits and then any low 8. */
INLINE void expand(const int has_low, const char *chunk, int64_t depth, float *to) {
    const vec scales[2] = {load((const float *)chunk), load((const float *)chunk + LANES)};
    const shorts *high = (const shorts *)(chunk + sizeof(float) * PANEL);
    const octets *low = (const octets *)(high + 2 * depth);
    for (int64_t n = 0; n < 2 * depth; n += 2)
        UNROLLED for (int v = 0; v < 2; v++) {
            ivec whole = WIDEN_SHORTS(high[n + v]);
            if (has_low) whole = whole * 256 + WIDEN_OCTETS(low[n + v]);
            store(to + (n + v) * LANES, __builtin_convertvector(whole, vec) * scales[v]);
        }
}

INLINE int64_t chunk_bytes(const WholeConv *job, int64_t depth) {
    return PANEL * (depth * job->weight_bytes + (job->weight_bytes < 4) * sizeof(float));
}

/* The last product of the last group is its fourth tap's, which it may lack. */
INLINE int is_short(const WholeConv *job) { return job->winograd && job->taps % 4; }

/* Fills `sums`, [tile][panel][product][PANEL], for the panels [first, stop). */
static TARGET void multiply_block(const WholeTasks *tasks, int64_t tiles, int64_t first,
                                  int64_t stop, Gathered gathered, float *sums) {
    const WholeConv *job = tasks->job;
    const int64_t depth = tasks->depth, plane = tasks->plane;
    const int64_t group_bytes =
        chunk_bytes(job, 0) * tasks->chunks + PANEL * depth * job->weight_bytes;
    const int64_t vector_depth = depth / tasks->vectors;
    _Alignas(64) float expanded[MOST_CHUNK_DEPTH * PANEL];
    Chunk chunk = {.plane = plane, .tile_sums = tasks->tile_sums};
    const int64_t strips = ceil_div(tiles, TILE_ROWS);
    chunk.lines = ceil_div(vector_depth * PANEL * job->weight_bytes, 64 * strips);
    for (int64_t product = 0; product < tasks->products; product++) {
        const int64_t groups = tasks->groups - (product == tasks->products - 1 && is_short(job));
        const char *stored =
            job->weights + (product * tasks->panels * tasks->groups + first * groups) * group_bytes;
        for (int64_t panel = first; panel < stop; panel++) {
            float *to = sums + ((panel - first) * tasks->products + product) * PANEL;
            for (int64_t tile = 0; tile < tiles && !groups; tile++)
                memset(to + tile * tasks->tile_sums, 0, sizeof(float) * PANEL);
            for (int64_t group = 0; group < groups; group++)
                for (int64_t n = 0, at = 0; at < depth; n++, at += job->chunk_depth) {
                    const int64_t channels = min64(job->chunk_depth, depth - at);
                    const int64_t tile = group * job->dilation;
                    const int64_t vector = product * tasks->vectors + at / vector_depth;
                    const float *inputs = gathered.inputs + vector * plane + tile * LANES;
                    const char *own = stored;
                    chunk.weights = (const float *)own;
                    chunk.ahead = stored += chunk_bytes(job, channels);
                    chunk.vectors = channels / vector_depth, chunk.fresh = !group && !at;
                    if (job->integers) {
                        const int64_t number = product * tasks->chunks + n;
                        chunk.scales = gathered.scales + number * (plane / LANES) + tile;
                        add_integers(&chunk, tiles, inputs, to);
                        continue;
                    }
                    if (job->weight_bytes == 2) expand(0, own, channels, expanded);
                    if (job->weight_bytes == 3) expand(1, own, channels, expanded);
                    if (job->weight_bytes < 4) chunk.weights = expanded;
                    add_products(&chunk, tiles, inputs, to);
                }
        }
    }
}
