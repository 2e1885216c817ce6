/* The fused convolution.
 *
 * A tile of TILE_ROWS rows by one panel of columns lives in registers. Each of its numbers starts
 * from its bias and adds its products tap by tap, channel by channel. Nothing ever splits that
 * sum, so chunk edges, tile edges and thread counts cannot change a bit of it.
 */

#define PANEL (2 * LANES)
/* A task's rows are few enough to stay in the second-level cache while every panel passes. */
#define BLOCK_BYTES (192 * 1024)
/* In floats: a cache line, and how far ahead of their use weights are asked for. */
#define LINE 16
#define WEIGHTS_AHEAD 2048

typedef struct {
    vec sums[TILE_ROWS][2];
} Tile;

INLINE const float *step_at(const Conv *job, int64_t step) {
    const View *view = &job->source;
    if ((uint64_t)step >= (uint64_t)view->length) return job->zeros;
    return view->data + (step - view->origin) * view->stride;
}

/* Keeps a value in its register: the optimiser would otherwise trade it for a dozen, and spill. */
#define PIN(value) __asm__("" : "+r"(value))

/* One channel of one tap. `rows` and `vectors` are constants, so the loops over them unroll. */
#define ACCUMULATE(input)                                                                    \
    do {                                                                                     \
        vec weight[2];                                                                       \
        for (int v = 0; v < vectors; v++) weight[v] = load(weights + v * LANES);             \
        for (int line = 0; line < PANEL; line += LINE)                                       \
            __builtin_prefetch(weights + WEIGHTS_AHEAD + line, 0, 2);                        \
        _Pragma("GCC unroll 16") for (int r = 0; r < rows; r++) {                            \
            vec x = splat(input);                                                            \
            for (int v = 0; v < vectors; v++) sums[r][v] = FMA(x, weight[v], sums[r][v]);    \
        }                                                                                    \
    } while (0)

INLINE void multiply_fixed(const int rows, const int vectors, const Conv *job, int64_t row,
                           const float *weights, const float *bias, Tile *tile) {
    vec sums[TILE_ROWS][2];
#pragma GCC unroll 16
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++) sums[r][v] = load(bias + v * LANES);
    for (int64_t tap = 0; tap < job->taps; tap++) {
        const int64_t step = row + job->first_tap + tap * job->dilation;
        const float *end = weights + job->depth * PANEL;
        if (step >= 0 && step + rows <= job->source.length) {
            /* Evenly spaced rows need one pointer for every three: p, p + s and p + 2 s. */
            int64_t spacing = sizeof(float) * job->source.stride;
            const char *triples[TILE_ROWS / 3];
            for (int n = 0; 3 * n < rows; n++)
                triples[n] = (const char *)step_at(job, step) + 3 * n * spacing;
            for (; weights < end; weights += PANEL) {
                PIN(spacing);
                ACCUMULATE(*(const float *)(triples[r / 3] + r % 3 * spacing));
                for (int n = 0; 3 * n < rows; n++) {
                    triples[n] += sizeof(float);
                    PIN(triples[n]);
                }
            }
        } else {
            const float *steps[TILE_ROWS];
            for (int r = 0; r < rows; r++) steps[r] = step_at(job, step + r);
            for (int64_t channel = 0; weights < end; channel++, weights += PANEL)
                ACCUMULATE(steps[r][channel]);
        }
    }
#pragma GCC unroll 16
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++) tile->sums[r][v] = sums[r][v];
}

static TARGET __attribute__((noinline)) void multiply(int rows, int vectors, const Conv *job,
                                                      int64_t row, const float *weights,
                                                      const float *bias, Tile *tile) {
#define ROWS(n)                                                                \
    case n:                                                                    \
        if (vectors == 2) multiply_fixed(n, 2, job, row, weights, bias, tile); \
        else multiply_fixed(n, 1, job, row, weights, bias, tile);              \
        break;
    switch (rows) {
        ROWS(1) ROWS(2) ROWS(3) ROWS(4) ROWS(5) ROWS(6)
#if TILE_ROWS == 12
        ROWS(7) ROWS(8) ROWS(9) ROWS(10) ROWS(11) ROWS(12)
#endif
    }
#undef ROWS
}

INLINE vec activate(const int activation, vec y, vec slope_or_alpha, vec gain) {
    switch (activation) {
    case ACTIVATION_LEAKY_RELU:
        return FMA(MIN(splat(0.0f), y), slope_or_alpha, MAX(splat(0.0f), y));
    case ACTIVATION_SNAKE:
        return FMA(sine_squared(y * slope_or_alpha), gain, y);
    default:
        return hyperbolic_tangent(y);
    }
}

/* Gates, adds to, scales and stores `count` columns of a tile, from its vector `v`. */
INLINE void finish(const Conv *job, Tile *tile, int rows, int v, int64_t row, int64_t column,
                   const int64_t count) {
    const int64_t columns = job->columns, at = (row - job->origin) * columns + column;
    vec y[TILE_ROWS];
    for (int r = 0; r < rows; r++) {
        y[r] = tile->sums[r][v];
        if (job->gated) y[r] = hyperbolic_tangent(y[r]) * sigmoid(tile->sums[r][1]);
    }
    for (const View *view = job->addends; view < job->addends + 2 && view->data; view++) {
        const float *addend = view->data + (row - view->origin) * view->stride + column;
        for (int r = 0; r < rows; r++) y[r] += load_some(addend + r * view->stride, count);
    }
    if (job->scale != 1.0)
        for (int r = 0; r < rows; r++) y[r] *= (float)job->scale;
    float *plain = job->outputs[0], *activated = job->outputs[1];
    if (plain)
        for (int r = 0; r < rows; r++) store_some(plain + at + r * columns, y[r], count);
    if (!activated) return;
    const int activation = (int)job->activation, snake = activation == ACTIVATION_SNAKE;
    const vec first = snake ? load_some(job->alpha + column, count) : splat((float)job->slope);
    const vec gain = snake ? load_some(job->gain + column, count) : first;
    for (int r = 0; r < rows; r++)
        store_some(activated + at + r * columns, activate(activation, y[r], first, gain), count);
}

/* Asks for what `finish` will touch, so that it arrives while the tile is being multiplied. */
INLINE void prefetch_results(const Conv *job, int rows, int64_t row, int64_t column) {
    for (int n = 0; n < 2; n++) {
        const View *addend = &job->addends[n];
        for (int64_t r = row; job->outputs[n] && r < row + rows; r++)
            __builtin_prefetch(job->outputs[n] + (r - job->origin) * job->columns + column, 1);
        for (int64_t r = row; addend->data && r < row + rows; r++)
            __builtin_prefetch(addend->data + (r - addend->origin) * addend->stride + column);
    }
}

/* A gated panel holds one vector of tanh columns and their sigmoid partners. */
INLINE int64_t panel_columns(const Conv *job) { return job->gated ? LANES : PANEL; }

static TARGET void convolve_rows(const Conv *job, int64_t panel, int64_t row, int64_t stop) {
    const float *weights = job->weights + panel * job->taps * job->depth * PANEL;
    const int64_t column = panel * panel_columns(job);
    const int64_t count = min64(job->columns - column, panel_columns(job));
    const int vectors = job->gated || count > LANES ? 2 : 1;
    /* Rows are dealt evenly, since a last tile of one or two rows would run far below peak. */
    for (int64_t tiles = ceil_div(stop - row, TILE_ROWS); tiles; tiles--) {
        const int rows = (int)ceil_div(stop - row, tiles);
        Tile tile;
        for (int64_t at = 0; at < count; at += LINE) prefetch_results(job, rows, row, column + at);
        multiply(rows, vectors, job, row, weights, job->bias + panel * PANEL, &tile);
        for (int v = 0; v * LANES < count; v++) {
            const int64_t at = v * LANES;
            if (count - at >= LANES) finish(job, &tile, rows, v, row, column + at, LANES);
            else finish(job, &tile, rows, v, row, column + at, count - at);
        }
        row += rows;
    }
}

typedef struct {
    const Conv *job;
    int64_t panels, blocks;
} ConvTasks;

static TARGET void convolve_task(const void *argument, int64_t index) {
    const ConvTasks *tasks = argument;
    const Conv *job = tasks->job;
    const int64_t block = index / tasks->panels, rows = job->stop - job->start;
    const int64_t tiles = ceil_div(rows, TILE_ROWS);
    const int64_t first = tiles * block / tasks->blocks * TILE_ROWS;
    const int64_t stop = min64(tiles * (block + 1) / tasks->blocks * TILE_ROWS, rows);
    convolve_rows(job, index % tasks->panels, job->start + first, job->start + stop);
}

static TARGET void convolve(const Conv *job, int threads) {
    const int64_t rows = job->stop - job->start;
    if (rows <= 0) return;
    ConvTasks tasks = {job, ceil_div(job->columns, panel_columns(job)), 0};
    const int64_t block_rows = min64(max64(BLOCK_BYTES / (4 * job->depth), 96), 384);
    const int64_t to_balance = threads > 1 ? ceil_div(4 * threads, tasks.panels) : 1;
    tasks.blocks = min64(max64(ceil_div(rows, block_rows), to_balance), ceil_div(rows, TILE_ROWS));
    parallel_for(convolve_task, &tasks, tasks.panels * tasks.blocks, threads);
}
