/* The last step of whole_conv.h: a block's products are combined into rows, and stored. */

/* `at` is the place in y. */
INLINE void write_vector(const int addends, const WholeConv *job, int64_t at, const int64_t count,
                         vec y) {
    const int64_t ahead = at + 8 * (job->dilation + 1) * job->columns;
    UNROLLED for (int n = 0; n < 2; n++) {
        if (n == addends) break;
        __builtin_prefetch(job->addends[n] + ahead, 0, 2);
        y += load_some(job->addends[n] + at, count);
    }
    __builtin_prefetch(job->y + ahead, 1, 2);
    store_some(job->y + at, y * (float)job->scale, count);
}

/* One product of a tile, or of the first or second half of a nested one. */
INLINE vec load_product(const int nested, const int half, const float *sums) {
    if (!nested) return load(sums);
    const int next = PRODUCTS * PANEL;
    const vec shared = load(sums + next) + load(sums + half * nested * next);
    if (nested == 2) return shared;
    return half ? shared - load(sums + 2 * next) : shared + load(sums + 2 * next);
}

/* Adds the four rows that a tile's products make. */
INLINE void combine_products(const int nested, const int half, const float *sums, vec *y) {
    y[3] += load_product(nested, half, sums + 6 * PANEL);
    UNROLLED for (int n = 0; n < 3; n++) {
        const float p = TILE_POINTS[n];
        const vec plus = load_product(nested, half, sums + 2 * n * PANEL);
        const vec minus = load_product(nested, half, sums + (2 * n + 1) * PANEL);
        const vec even = plus + minus, odd = plus - minus;
        y[0] += even;
        y[1] = FMA(odd, splat(p), y[1]);
        y[2] = FMA(even, splat(p * p), y[2]);
        y[3] = FMA(odd, splat(p * p * p), y[3]);
    }
}

/* Up to a vector of columns, in the first `rows` rows of a tile of `size`. */
INLINE void write_tile(const int size, const int nested, const int addends, const WholeConv *job,
                       int64_t row, int64_t column, const int64_t rows, const int64_t count,
                       const float *sums) {
    const vec bias = load_some(job->bias + column, count);
    int64_t at = row * job->columns + column;
    if (size == 1) return write_vector(addends, job, at, count, load(sums) + bias);
    UNROLLED for (int half = 0; half < size / 4; half++) {
        vec y[4] = {bias, bias, bias, bias};
        combine_products(nested, half, sums, y);
        UNROLLED for (int i = 0; i < 4; i++, at += job->dilation * job->columns)
            if (4 * half + i < rows) write_vector(addends, job, at, count, y[i]);
    }
}

INLINE void write_tiles(const int size, const int nested, const WholeTasks *tasks, int64_t first,
                        int64_t stop, int64_t first_panel, int64_t stop_panel, const float *sums) {
    const WholeConv copy = *tasks->job, *job = &copy;
    const int addends = !!job->addends[0] + !!job->addends[1];
    const int64_t columns = min64(stop_panel * PANEL, job->columns);
    const int64_t panel_sums = tasks->products * PANEL;
    for (int64_t tile = first; tile < stop; tile++, sums += tasks->tile_sums) {
        const int64_t row = first_row(tasks, tile), rows = ceil_div(job->rows - row, job->dilation);
        int64_t column = first_panel * PANEL;
        const float *from = sums;
#define WRITE_PANELS(addends)                                                                  \
    for (; column + PANEL <= columns; column += PANEL, from += panel_sums)                     \
        for (int at = 0; at < PANEL; at += LANES)                                              \
            write_tile(size, nested, addends, job, row, column + at, size, LANES, from + at)
        if (rows >= size && addends == 0) WRITE_PANELS(0);
        if (rows >= size && addends == 1) WRITE_PANELS(1);
        if (rows >= size && addends == 2) WRITE_PANELS(2);
#undef WRITE_PANELS
        for (int64_t at = 0; column + at < columns; at += LANES)
            write_tile(size, nested, addends, job, row, column + at, rows, columns - column - at,
                       from + at / PANEL * panel_sums + at % PANEL);
    }
}

static TARGET void write_block(const WholeTasks *tasks, int64_t first, int64_t stop,
                               int64_t first_panel, int64_t stop_panel, const float *sums) {
    const WholeConv *job = tasks->job;
    if (job->nested == 3) write_tiles(8, 3, tasks, first, stop, first_panel, stop_panel, sums);
    else if (job->nested) write_tiles(8, 2, tasks, first, stop, first_panel, stop_panel, sums);
    else if (job->winograd) write_tiles(4, 0, tasks, first, stop, first_panel, stop_panel, sums);
    else write_tiles(1, 0, tasks, first, stop, first_panel, stop_panel, sums);
}
