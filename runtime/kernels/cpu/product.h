/* Products with weights that may be stored in 16 or 8 bits, and are widened in registers.
 *
 * A few rows do little but wait for the weights, so narrow ones make them as much quicker. Every
 * number starts from its bias and adds its products in order, whatever rows are beside it.
 */

/* A task's panels. A lone row takes them all at once, to have enough sums in flight. */
#define GROUP 4
#define PRODUCT_ROWS (16 * TILE_ROWS)
#define AHEAD_BYTES 1024

#ifndef WIDEN_HALVES
/* Subnormal halves are scaled integers, which keeps them clear of slow subnormal floats. */
INLINE vec widen_halves(shorts halves) {
    const ivec bits = WIDEN_SHORTS(halves), size = bits & 0x7FFF, small = size < 0x400;
    const ivec subnormal = (ivec)(__builtin_convertvector(size, vec) * 0x1p-24f);
    const ivec normal = (size << 13) + (112 << 23);
    return (vec)((small & subnormal) | (~small & normal) | (bits & INT32_MIN));
}
#define WIDEN_HALVES widen_halves
#endif

INLINE int bytes_of(const int type) { return type == FLOAT32 ? 4 : type == INT8 ? 1 : 2; }

INLINE vec load_weights(const int type, const char *at) {
    if (type == FLOAT32) return load((const float *)at);
    if (type == FLOAT16) return WIDEN_HALVES(*(const shorts *)at);
    if (type == BFLOAT16) return (vec)(WIDEN_SHORTS(*(const shorts *)at) << 16);
    return __builtin_convertvector(WIDEN_OCTETS(*(const octets *)at), vec);
}

/* A panel's first or second vector. In bfloat16 the two share each word, which takes fewest
 * instructions to widen.
 */
INLINE vec widen(const int type, const char *panel, const int second, const float *scales) {
    if (type == BFLOAT16) {
        const ivec pairs = (ivec)load((const float *)panel);
        return (vec)(second ? pairs & ~0xFFFF : pairs << 16);
    }
    const vec weights = load_weights(type, panel + second * LANES * bytes_of(type));
    return type == INT8 ? weights * load(scales) : weights;
}

static TARGET __attribute__((noinline)) void finish_product(const Operation *job, int64_t row,
                                                            int64_t column, vec y) {
    const int64_t count = job->matrix.columns - column, at = row * job->matrix.columns + column;
    if (job->matrix.activation == AFTER_RELU) y = MAX(splat(0.0f), y);
    if (job->matrix.activation == AFTER_GELU) y = gelu(y);
    if (job->matrix.activation == AFTER_TANH_GELU) y = gelu_tanh(y);
    if (job->matrix.activation == AFTER_SILU) y *= sigmoid(y);
    if (job->addend) y += load_some(job->addend + at, count);
    store_some(job->y + at, y, count);
}

INLINE void multiply_tile(const int rows, const int panels, const int type, const Operation *job,
                          int64_t row, int64_t panel, int64_t ahead, int64_t pace) {
    const int vectors = 2 * panels, bytes = bytes_of(type);
    const int64_t depth = job->matrix.depth, size = depth * PANEL * bytes, column = panel * PANEL;
    const char *weights = job->matrix.weights + panel * size;
    const float *x = job->x + row * depth, *scales = type == INT8 ? job->matrix.scales + column : 0;
    vec sums[TILE_ROWS][2 * GROUP];
    EACH_SUM sums[r][v] = load(job->matrix.bias + column + v * LANES);
    const char *wanted = weights + ahead;
    for (const float *end = x + depth; x < end; x++, weights += PANEL * bytes, wanted += pace) {
        vec weight[2 * GROUP];
        UNROLLED for (int v = 0; v < vectors; v++) {
            const char *at = weights + v / 2 * size;
            if (v % 2 == 0) __builtin_prefetch(wanted + v / 2 * size, 0, 2);
            weight[v] = widen(type, at, v % 2, type == INT8 ? scales + v * LANES : 0);
        }
        EACH_SUM ADD_PRODUCT(sums[r][v], weight[v], splat(x[r * depth]));
    }
    vec done[TILE_ROWS][2 * GROUP];
    EACH_SUM done[r][v] = sums[r][v];
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++)
            finish_product(job, row + r, column + v * LANES, done[r][v]);
}

INLINE void multiply_group(const int type, const Operation *job, int64_t row, int64_t stop,
                           int64_t first) {
    const int64_t step = PANEL * bytes_of(type), size = job->matrix.depth * step;
    const int64_t tiles = ceil_div(stop - row, TILE_ROWS);
    if (stop - row == 1) return multiply_tile(1, GROUP, type, job, row, first, AHEAD_BYTES, step);
    if (stop - row == 2) {
        for (int64_t panel = first; panel < first + GROUP; panel += 2)
            multiply_tile(2, 2, type, job, row, panel, AHEAD_BYTES, step);
        return;
    }
    /* Each tile asks for its share of the next panel, so memory is never idle. */
    const int64_t pace = ceil_div(step, tiles);
    for (int64_t panel = first; panel < first + GROUP; panel++)
        for (int64_t at = row, ahead = tiles > 1 ? size : AHEAD_BYTES, height; at < stop;
             at += height, ahead = min64(ahead + pace * job->matrix.depth, 2 * size)) {
            height = next_height(stop - at);
#define HEIGHT(n)                                               \
    case n:                                                     \
        multiply_tile(n, 1, type, job, at, panel, ahead, pace); \
        break;
            switch (height) { EACH_HEIGHT(HEIGHT) }
#undef HEIGHT
        }
}

static TARGET void product_task(const void *argument, int64_t index, int thread) {
    const Operation *job = argument;
    const int64_t groups = ceil_div(job->matrix.columns, GROUP * PANEL), block = index / groups;
    const int64_t blocks = ceil_div(job->rows, PRODUCT_ROWS), first = index % groups * GROUP;
    const int64_t row = job->rows * block / blocks, stop = job->rows * (block + 1) / blocks;
    if (job->matrix.type == FLOAT32) multiply_group(FLOAT32, job, row, stop, first);
    else if (job->matrix.type == FLOAT16) multiply_group(FLOAT16, job, row, stop, first);
    else if (job->matrix.type == BFLOAT16) multiply_group(BFLOAT16, job, row, stop, first);
    else multiply_group(INT8, job, row, stop, first);
}

static TARGET void project(const Operation *job, int threads) {
    const int64_t groups = ceil_div(job->matrix.columns, GROUP * PANEL);
    parallel_for(product_task, job, groups * ceil_div(job->rows, PRODUCT_ROWS), threads);
}
