/* The fused convolution by Winograd's F(2, k): two rows for k + 1 products in place of 2 k.
 *
 * The k + 1 steps under a pair of rows are transformed, multiplied by weights that packing.py has
 * transformed to match, and combined. The first step reaches only the first row and the last step
 * only the second, so a row depends on exactly the steps that it would tap by tap, even in its
 * rounding. No larger Winograd tile has that property. Rows are paired by their position in the
 * stream, so chunk edges still cannot change a bit.
 *
 * Products are in the order of their points: 0, infinity, then + and - each of POINTS.
 */

#define MOST_SPAN 7
#define MOST_PRODUCTS (2 * (MOST_SPAN + 1))
/* Enough pairs to repay fetching the weights, which are read once a block. */
#define BLOCK_PAIRS 96
static const float POINTS[MOST_SPAN / 2] = {1.0f, 2.0f, 0.5f};

/* A thread's transformed block: [tile][product][vector of channels][TILE_ROWS][LANES]. */
typedef struct {
    int64_t number, pairs;
    int64_t *first_rows;
    float *inputs;
} Block;

typedef struct {
    const Conv *job;
    int64_t products, depth; /* depth is padded to whole vectors */
    int64_t panels, blocks;
    /* A run is `2 * dilation` rows, whose first half pairs with its second. */
    int64_t first_run, runs;
    int64_t bytes_a_thread;
    char *memory;
} PairedTasks;

INLINE int is_wanted(const Conv *job, int64_t row) { return row >= job->start && row < job->stop; }

/* Filters by x² - p² for each point but one. Every pass leaves two values fewer. */
INLINE void filter(vec *values, int count, const int points, const int except) {
    UNROLLED for (int n = 0; n < points; n++) {
        if (n == except) continue;
        count -= 2;
        UNROLLED for (int i = 0; i < count; i++)
            values[i] = FMA(values[i], splat(-POINTS[n] * POINTS[n]), values[i + 2]);
    }
}

INLINE void transform_vector(const int span, const float *const *steps, int64_t channel,
                             const int64_t count, float *to, int64_t plane) {
    vec all[MOST_SPAN + 1], inner[MOST_SPAN - 1];
    UNROLLED for (int i = 0; i <= span; i++) all[i] = load_some(steps[i] + channel, count);
    UNROLLED for (int n = 0; n < span / 2; n++) {
        UNROLLED for (int i = 0; i < span - 1; i++) inner[i] = all[i + 1];
        filter(inner, span - 1, span / 2, n);
        store(to + (2 * n + 2) * plane, FMA(inner[0], splat(POINTS[n]), inner[1]));
        store(to + (2 * n + 3) * plane, FMA(inner[0], splat(-POINTS[n]), inner[1]));
    }
    filter(all, span + 1, span / 2, -1);
    store(to, all[0]);
    store(to + plane, all[1]);
}

/* The `span` taps from `tap` on, for the pair that begins at `row`. */
INLINE void transform_pair(const int span, const Conv *job, int64_t row, int64_t tap, float *to,
                           int64_t plane) {
    const float *steps[MOST_SPAN + 1];
    const int64_t depth = job->depth;
    UNROLLED for (int i = 0; i <= span; i++) {
        /* A step that only an unwanted row reads may not be in memory. */
        const int needed = i == 0      ? is_wanted(job, row)
                           : i == span ? is_wanted(job, row + job->dilation)
                                       : 1;
        steps[i] = needed ? step_at(job, row + job->first_tap + (tap + i) * job->dilation)
                          : job->zeros;
    }
    int64_t channel = 0;
    for (; channel + LANES <= depth; channel += LANES, to += TILE_ROWS * LANES)
        transform_vector(span, steps, channel, LANES, to, plane);
    if (channel < depth) transform_vector(span, steps, channel, depth - channel, to, plane);
}

static TARGET void transform_block(const PairedTasks *tasks, Block *block) {
    const Conv copy = *tasks->job, *job = &copy; /* which no store can change */
    const int64_t dilation = job->dilation, plane = tasks->depth * TILE_ROWS;
    const int64_t first = tasks->first_run + tasks->runs * block->number / tasks->blocks;
    const int64_t stop = tasks->first_run + tasks->runs * (block->number + 1) / tasks->blocks;
    block->pairs = 0;
    for (int64_t run = first; run < stop; run++)
        for (int64_t row = 2 * run * dilation; row < (2 * run + 1) * dilation; row++)
            if (is_wanted(job, row) || is_wanted(job, row + dilation))
                block->first_rows[block->pairs++] = row;

    float *tile = block->inputs;
    for (int64_t pair = 0; pair < block->pairs; tile += tasks->products * plane) {
        const int height = next_height(block->pairs - pair);
        for (int r = 0; r < height; r++, pair++) {
            const int64_t row = block->first_rows[pair];
            float *to = tile + r * LANES;
            for (int group = 0; group < 2 && job->spans[group]; group++) {
                const int64_t span = job->spans[group], tap = group ? job->taps - span : 0;
                if (span == 3) transform_pair(3, job, row, tap, to, plane);
                else if (span == 5) transform_pair(5, job, row, tap, to, plane);
                else transform_pair(7, job, row, tap, to, plane);
                to += (span + 1) * plane;
            }
        }
    }
}

INLINE void multiply_pairs_fixed(const int rows, const PairedTasks *tasks, const float *inputs,
                                 const float *weights, Sums *products) {
    const int vectors = 2;
    for (int64_t product = 0; product < tasks->products; product++) {
        Sums sums;
        UNROLLED for (int r = 0; r < rows; r++) sums[r][0] = sums[r][1] = splat(0.0f);
        for (const float *end = weights + tasks->depth * PANEL; weights < end;) {
            UNROLLED for (int lane = 0; lane < LANES; lane++, weights += PANEL)
                ACCUMULATE(inputs[r * LANES + lane]);
            inputs += TILE_ROWS * LANES;
        }
        UNROLLED for (int r = 0; r < rows; r++)
            for (int v = 0; v < vectors; v++) products[product][r][v] = sums[r][v];
    }
}

static TARGET __attribute__((noinline)) void multiply_pairs(int rows, const PairedTasks *tasks,
                                                            const float *inputs,
                                                            const float *weights, Sums *products) {
#define HEIGHT(n)                                                  \
    case n:                                                        \
        multiply_pairs_fixed(n, tasks, inputs, weights, products); \
        break;
    switch (rows) { EACH_HEIGHT(HEIGHT) }
#undef HEIGHT
}

/* Adds one group of taps to both rows of the tile's pair `r`. */
INLINE void combine(const int span, Sums *products, int r, vec *first, vec *second) {
    for (int v = 0; v < 2; v++) {
        first[v] += products[0][r][v];
        second[v] += products[1][r][v];
        UNROLLED for (int n = 0; n < span / 2; n++) {
            const vec plus = products[2 * n + 2][r][v], minus = products[2 * n + 3][r][v];
            first[v] += plus + minus;
            second[v] = FMA(plus - minus, splat(POINTS[n]), second[v]);
        }
    }
}

INLINE void combine_any(int64_t span, Sums *products, int r, vec *first, vec *second) {
    if (span == 7) combine(7, products, r, first, second);
    else if (span == 5) combine(5, products, r, first, second);
    else if (span == 3) combine(3, products, r, first, second);
}

static TARGET void convolve_block(const PairedTasks *tasks, const Block *block, int64_t panel) {
    const Conv job = *tasks->job;
    const Sink sink = open_sink(&job, panel);
    const int64_t size = tasks->products * tasks->depth;
    const float *inputs = block->inputs, *bias = job.bias + panel * PANEL;
    const int64_t *rows = block->first_rows, *end = rows + block->pairs;
    for (int height; rows < end; rows += height, inputs += size * TILE_ROWS) {
        Sums products[MOST_PRODUCTS];
        height = next_height(end - rows);
        for (int r = 0; r < height; r++) {
            prefetch_row(&sink, rows[r]);
            prefetch_row(&sink, rows[r] + job.dilation);
        }
        multiply_pairs(height, tasks, inputs, job.weights + panel * size * PANEL, products);
        for (int r = 0; r < height; r++) {
            vec first[2] = {load(bias), load(bias + LANES)}, second[2] = {first[0], first[1]};
            combine_any(job.spans[0], products, r, first, second);
            combine_any(job.spans[1], products + job.spans[0] + 1, r, first, second);
            const int64_t later = rows[r] + job.dilation;
            if (is_wanted(&job, rows[r])) emit(&sink, rows[r], first[0], first[1]);
            if (is_wanted(&job, later)) emit(&sink, later, second[0], second[1]);
        }
    }
}

/* A thread takes neighbouring tasks, so it transforms a block once for all the panels it meets. */
static TARGET void paired_task(const void *argument, int64_t index, int thread) {
    const PairedTasks *tasks = argument;
    Block *block = (Block *)(tasks->memory + thread * tasks->bytes_a_thread);
    if (block->number != index / tasks->panels) {
        block->number = index / tasks->panels;
        transform_block(tasks, block);
    }
    convolve_block(tasks, block, index % tasks->panels);
}

static TARGET int convolve_in_pairs(const Conv *job, int threads) {
    PairedTasks tasks = {job, job->spans[0] + 1 + (job->spans[1] ? job->spans[1] + 1 : 0)};
    tasks.depth = ceil_div(job->depth, LANES) * LANES;
    tasks.panels = ceil_div(job->columns, panel_columns(job));
    tasks.first_run = job->start / (2 * job->dilation);
    tasks.runs = ceil_div(job->stop, 2 * job->dilation) - tasks.first_run;
    const int64_t pair_bytes = sizeof(float) * tasks.products * tasks.depth;
    const int64_t pairs = ceil_div(job->stop - job->start, 2);
    tasks.blocks = min64(count_blocks(pairs, BLOCK_PAIRS, tasks.panels, threads), tasks.runs);

    const int64_t most_pairs = ceil_div(tasks.runs, tasks.blocks) * job->dilation;
    const int64_t head = whole_lines(sizeof(Block) + sizeof(int64_t) * most_pairs);
    const int64_t tiles = ceil_div(most_pairs, TILE_ROWS);
    tasks.bytes_a_thread = head + whole_lines(tiles * TILE_ROWS * pair_bytes);
    if (!(tasks.memory = pool_scratch(threads * tasks.bytes_a_thread))) return -1;
    for (int thread = 0; thread < threads; thread++) {
        char *own = tasks.memory + thread * tasks.bytes_a_thread;
        *(Block *)own = (Block){-1, 0, (int64_t *)(own + sizeof(Block)), (float *)(own + head)};
    }
    parallel_for(paired_task, &tasks, tasks.panels * tasks.blocks, threads);
    return 0;
}
