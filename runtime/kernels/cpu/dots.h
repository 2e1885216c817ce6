/* Products with a matrix that lies as torch holds it, so that each number is a dot product.
 *
 * A lane adds its share of the terms in order, and then the lanes are added, whatever rows are
 * beside it. A BLAS library would choose that order by the number of rows.
 */

#define DOT_ROWS 4
#define DOT_COLUMNS (TILE_ROWS / 2)
/* A task's columns, and about how many of its inputs can stay in a core's cache. */
#define DOT_TASK_COLUMNS 48
#define DOT_TASK_INPUTS (1 << 16)

INLINE void dot_tile(const int rows, const int type, const Dots *job, int64_t row, int64_t column) {
    const int vectors = DOT_COLUMNS, bytes = bytes_of(type);
    const int64_t depth = job->depth, whole = depth / LANES * LANES;
    const float *x = job->x + row * depth;
    const char *weights[DOT_COLUMNS];
    for (int v = 0; v < vectors; v++)
        weights[v] = job->weights + min64(column + v, job->columns - 1) * depth * bytes;
    vec sums[DOT_ROWS][DOT_COLUMNS];
    EACH_SUM sums[r][v] = splat(0.0f);
    for (int64_t at = 0; at < whole; at += LANES) {
        vec weight[DOT_COLUMNS];
        UNROLLED for (int v = 0; v < vectors; v++) {
            /* A lone row waits for memory. A full tile has no time for more loads. */
            if (rows == 1) __builtin_prefetch(weights[v] + (at + vectors * depth) * bytes, 0, 2);
            weight[v] = load_weights(type, weights[v] + at * bytes);
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            const vec input = load(x + r * depth + at);
            UNROLLED for (int v = 0; v < vectors; v++) ADD_PRODUCT(sums[r][v], weight[v], input);
        }
    }
    vec done[DOT_ROWS][DOT_COLUMNS];
    EACH_SUM done[r][v] = sums[r][v];
    for (int v = 0; v < vectors && column + v < job->columns; v++)
        for (int r = 0; r < rows; r++) {
            if (whole < depth) {
                float rest[LANES] = {0};
                memcpy(rest, weights[v] + whole * bytes, (depth - whole) * bytes);
                const vec input = load_some(x + r * depth + whole, depth - whole);
                done[r][v] = FMA(input, load_weights(type, (const char *)rest), done[r][v]);
            }
            job->y[(row + r) * job->columns + column + v] = sum_lanes(done[r][v]);
        }
}

INLINE int64_t dot_task_rows(const Dots *job) {
    return DOT_ROWS * max64(DOT_TASK_INPUTS / DOT_ROWS / job->depth, 2);
}

INLINE void dot_block(const int type, const Dots *job, int64_t index) {
    const int64_t height = dot_task_rows(job), blocks = ceil_div(job->rows, height);
    const int64_t top = index % blocks * height, bottom = min64(top + height, job->rows);
    const int64_t left = index / blocks * DOT_TASK_COLUMNS;
    const int64_t right = min64(left + DOT_TASK_COLUMNS, job->columns);
    for (int64_t column = left; column < right; column += DOT_COLUMNS) {
        int64_t row = top;
        for (; row + DOT_ROWS <= bottom; row += DOT_ROWS)
            dot_tile(DOT_ROWS, type, job, row, column);
        for (; row < bottom; row++) dot_tile(1, type, job, row, column);
    }
}

static TARGET void dot_task(const void *argument, int64_t index, int thread) {
    const Dots *job = argument;
    if (job->type == FLOAT32) dot_block(FLOAT32, job, index);
    else if (job->type == FLOAT16) dot_block(FLOAT16, job, index);
    else if (job->type == BFLOAT16) dot_block(BFLOAT16, job, index);
    else dot_block(INT8, job, index);
}

static TARGET void dot(const Dots *job, int threads) {
    const int64_t blocks = ceil_div(job->rows, dot_task_rows(job));
    parallel_for(dot_task, job, blocks * ceil_div(job->columns, DOT_TASK_COLUMNS), threads);
}
