/* The fused convolution, tap by tap.
 *
 * A tile of TILE_ROWS rows by one panel of columns lives in registers. Each of its numbers starts
 * from its bias and adds its products tap by tap, channel by channel. Nothing ever splits that
 * sum, so chunk edges, tile edges and thread counts cannot change a bit of it.
 */

/* A task's input is small enough to stay in the second-level cache while every panel passes. */
#define BLOCK_BYTES (192 * 1024)
/* Keeps a value in its register: the optimiser would otherwise trade it for a dozen, and spill. */
#define PIN(value) __asm__("" : "+r"(value))

INLINE void multiply_fixed(const int rows, const int vectors, const Conv *job, int64_t row,
                           const float *weights, const float *bias, Fetch *fetch, Sums out) {
    Sums sums;
    EACH_SUM sums[r][v] = load(bias + v * LANES);
    for (int64_t tap = 0; tap < job->taps; tap++) {
        const int64_t step = row + job->first_tap + tap * job->dilation;
        int64_t channel = 0, pace;
        if (step >= 0 && step + rows <= job->source.length) {
            /* Evenly spaced rows need one pointer for every three: p, p + s and p + 2 s. */
            int64_t spacing = sizeof(float) * job->source.stride;
            const char *triples[TILE_ROWS / 3];
            for (int n = 0; 3 * n < rows; n++)
                triples[n] = (const char *)step_at(job, step) + 3 * n * spacing;
            channel = job->depth / TURN * TURN;
            uintptr_t ahead = claim_fetch(fetch, job->depth / TURN, &pace);
            for (const float *end = weights + channel * PANEL; weights < end;) {
                PIN(spacing);
                ahead = fetch_turn(ahead, pace);
                UNROLLED for (int lane = 0; lane < TURN; lane++)
                    ACCUMULATE(((const float *)(triples[r / 3] + r % 3 * spacing))[lane],
                               r % 3 == 0);
                for (int n = 0; 3 * n < rows; n++) {
                    triples[n] += TURN * sizeof(float);
                    PIN(triples[n]);
                }
            }
        }
        if (channel == job->depth) continue;
        const float *steps[TILE_ROWS];
        for (int r = 0; r < rows; r++) steps[r] = step_at(job, step + r);
        for (; channel < job->depth; channel++) ACCUMULATE(steps[r][channel], 0);
    }
    EACH_SUM out[r][v] = sums[r][v];
}

static TARGET __attribute__((noinline)) void multiply(int rows, int vectors, const Conv *job,
                                                      int64_t row, const float *weights,
                                                      const float *bias, Fetch *fetch, Sums out) {
#define HEIGHT(n)                                                                    \
    case n:                                                                          \
        if (vectors == 2) multiply_fixed(n, 2, job, row, weights, bias, fetch, out); \
        else multiply_fixed(n, 1, job, row, weights, bias, fetch, out);              \
        break;
    switch (rows) { EACH_HEIGHT(HEIGHT) }
#undef HEIGHT
}

static TARGET void convolve_rows(const Conv *job, int64_t panel, int64_t row, int64_t stop) {
    static const int64_t IN_ORDER[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    const int64_t size = job->taps * job->depth * PANEL;
    const Sink sink = open_sink(job, panel);
    const int vectors = sink.gate || sink.columns > LANES ? 2 : 1;
    Fetch fetch = plan_fetch(job, panel, size, ceil_div(stop - row, TILE_ROWS), row, stop);
    for (int height; row < stop; row += height) {
        Sums sums;
        height = next_height(stop - row);
        multiply(height, vectors, job, row, job->weights + panel * size, job->bias + panel * PANEL,
                 &fetch, sums);
        emit(&sink, IN_ORDER, row, height, sums);
    }
}

typedef struct {
    const Conv *job;
    int64_t panels, blocks;
} DirectTasks;

static TARGET void direct_task(const void *argument, int64_t index, int thread) {
    const DirectTasks *tasks = argument;
    const Conv *job = tasks->job;
    const int64_t block = index / tasks->panels, rows = job->stop - job->start;
    const int64_t tiles = ceil_div(rows, TILE_ROWS);
    const int64_t first = tiles * block / tasks->blocks * TILE_ROWS;
    const int64_t stop = min64(tiles * (block + 1) / tasks->blocks * TILE_ROWS, rows);
    convolve_rows(job, index % tasks->panels, job->start + first, job->start + stop);
}

static TARGET void convolve_directly(const Conv *job, int threads) {
    const int64_t rows = job->stop - job->start;
    const int64_t panels = ceil_div(job->columns, panel_columns(job));
    const int64_t block_rows = min64(max64(BLOCK_BYTES / (4 * job->depth), 96), 384);
    const DirectTasks tasks = {job, panels, count_blocks(rows, block_rows, panels, threads)};
    parallel_for(direct_task, &tasks, panels * tasks.blocks, threads);
}
