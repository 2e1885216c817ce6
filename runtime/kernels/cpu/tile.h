/* What the convolutions share: the register tile, and how rows are dealt into tiles and tasks. */

#define PANEL (2 * LANES)
/* Channels multiplied in one turn of the innermost loop. */
#define TURN 4

typedef vec Sums[TILE_ROWS][2];
/* `rows` and `vectors` are constants, so that sums stay in registers. */
#define EACH_SUM UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < vectors; v++)

#ifndef ADD_PRODUCT
#define ADD_PRODUCT(sum, weight, x) (sum = FMA(x, weight, sum))
#endif
#ifndef ADD_PRODUCT_FROM_MEMORY
#define ADD_PRODUCT_FROM_MEMORY(sum, weight, number) ADD_PRODUCT(sum, weight, splat(number))
#endif

/* One channel.
 *
 * A row that multiplies straight from memory takes more loads and fewer instructions. With half of
 * the rows each way, neither runs short, even on a core that is shared with another thread.
 */
#define ACCUMULATE(input, from_memory)                                              \
    do {                                                                            \
        vec weight[2];                                                              \
        for (int v = 0; v < vectors; v++) weight[v] = load(weights + v * LANES);    \
        EACH_SUM {                                                                  \
            if (from_memory) ADD_PRODUCT_FROM_MEMORY(sums[r][v], weight[v], input); \
            else ADD_PRODUCT(sums[r][v], weight[v], splat(input));                  \
        }                                                                           \
        weights += PANEL;                                                           \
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

INLINE int64_t last_tap(const Conv *job) {
    return job->first_tap + (job->taps - 1) * job->dilation;
}

/* A gated panel holds a vector of the first half's columns, and their partners in the second. */
INLINE int64_t panel_columns(const Conv *job) { return job->gate ? LANES : PANEL; }
