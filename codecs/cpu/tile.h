/* What the convolutions share: the register tile, and how rows are dealt into tiles and tasks. */

#define PANEL (2 * LANES)
/* In floats: a cache line, and how far ahead of their use weights are asked for. */
#define LINE 16
#define WEIGHTS_AHEAD 2048

typedef vec Sums[TILE_ROWS][2];

/* One channel. `rows` and `vectors` are constants, so the loops over them unroll. */
#define ACCUMULATE(input)                                                                    \
    do {                                                                                     \
        vec weight[2];                                                                       \
        for (int v = 0; v < vectors; v++) weight[v] = load(weights + v * LANES);             \
        for (int line = 0; line < PANEL; line += LINE)                                       \
            __builtin_prefetch(weights + WEIGHTS_AHEAD + line, 0, 2);                        \
        UNROLLED for (int r = 0; r < rows; r++) {                                            \
            vec x = splat(input);                                                            \
            for (int v = 0; v < vectors; v++) sums[r][v] = FMA(x, weight[v], sums[r][v]);    \
        }                                                                                    \
    } while (0)

#if TILE_ROWS == 12
#define EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#else
#define EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6)
#endif

/* Rows are dealt evenly, since a last tile of one or two rows would run far below peak. */
INLINE int next_height(int64_t left) {
    if (left > TILE_ROWS * (TILE_ROWS - 1)) return TILE_ROWS;
    return (int)ceil_div(left, ceil_div(left, TILE_ROWS));
}

/* Blocks of rows: each fits the cache, and times the panels they are enough to share out evenly. */
INLINE int64_t count_blocks(int64_t rows, int64_t block_rows, int64_t panels, int threads) {
    const int64_t to_balance = threads > 1 ? ceil_div(4 * threads, panels) : 1;
    return min64(max64(ceil_div(rows, block_rows), to_balance), ceil_div(rows, TILE_ROWS));
}

INLINE const float *step_at(const Conv *job, int64_t step) {
    const View *view = &job->source;
    if ((uint64_t)step >= (uint64_t)view->length) return job->zeros;
    return view->data + (step - view->origin) * view->stride;
}

/* A gated panel holds one vector of tanh columns and their sigmoid partners. */
INLINE int64_t panel_columns(const Conv *job) { return job->gated ? LANES : PANEL; }
