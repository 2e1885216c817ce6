/* The fused convolution by Winograd's F(2, k): two rows for k + 1 products in place of 2 k.
 *
 * The k + 1 steps under a pair of rows are transformed, multiplied by weights that packing.py has
 * transformed to match, and combined. The first step reaches only the first row and the last step
 * only the second, so a row depends on exactly the steps that it would tap by tap, even in its
 * rounding. No larger Winograd tile has that property. Rows are paired by their position in the
 * stream, so chunk edges still cannot change a bit.
 *
 * Products are in the order of their points: 0, infinity, then + and - each of POINTS. Two taps,
 * which is what a transposed convolution has, take 0, infinity and 1.
 */

#define MOST_SPAN 7
/* Enough pairs to repay fetching the weights, which are read once a block. */
#define BLOCK_PAIRS 96
static const float POINTS[MOST_SPAN / 2] = {1.0f, 2.0f, 0.5f};

/* A thread's transformed block: [tile][product][vector of channels][TILE_ROWS][LANES]. */
typedef struct {
    int64_t number, pairs, start, stop;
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

/* `all` holds one vector of channels from each step. */
INLINE void transform_vector(const int span, vec *all, float *to, int64_t plane) {
    if (span == 2) {
        store(to, all[0] - all[1]);
        store(to + plane, all[2] - all[1]);
        return store(to + 2 * plane, all[1]);
    }
    vec inner[MOST_SPAN - 1];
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

/* The `span` taps from `tap` on, for the pairs that begin at `rows`. */
INLINE void transform_tile(const int span, const Conv *job, const int64_t *rows, int height,
                           int64_t tap, float *tile, int64_t plane) {
    const int64_t depth = job->depth, dilation = job->dilation;
    const int64_t offset = job->first_tap + tap * dilation, spacing = dilation * job->source.stride;
    /* Between these, both rows are wanted and no step is padding. */
    const int64_t low = max64(job->start, -offset);
    const int64_t high = min64(job->stop - dilation, job->source.length - offset - span * dilation);
    vec all[MOST_SPAN + 1];
    for (int r = 0; r < height; r++) {
        const int64_t row = rows[r];
        float *to = tile + r * LANES;
        int64_t channel = 0;
        if (row >= low && row < high) {
            const float *from = step_at(job, row + offset);
            for (; channel + LANES <= depth; channel += LANES, to += TILE_ROWS * LANES) {
                UNROLLED for (int i = 0; i <= span; i++)
                    all[i] = load(from + i * spacing + channel);
                transform_vector(span, all, to, plane);
            }
        }
        for (; channel < depth; channel += LANES, to += TILE_ROWS * LANES) {
            UNROLLED for (int i = 0; i <= span; i++) {
                /* A step that only an unwanted row reads may not be in memory. */
                const int needed = i == 0      ? is_wanted(job, row)
                                   : i == span ? is_wanted(job, row + dilation)
                                               : 1;
                const float *step = needed ? step_at(job, row + offset + i * dilation) : job->zeros;
                all[i] = load_some(step + channel, depth - channel);
            }
            transform_vector(span, all, to, plane);
        }
    }
}

static TARGET void transform_block(const PairedTasks *tasks, Block *block) {
    const Conv copy = *tasks->job, *job = &copy; /* which no store can change */
    const int64_t dilation = job->dilation, plane = tasks->depth * TILE_ROWS;
    const int64_t first = tasks->first_run + tasks->runs * block->number / tasks->blocks;
    const int64_t stop = tasks->first_run + tasks->runs * (block->number + 1) / tasks->blocks;
    int64_t *rows = block->first_rows, *end = rows;
    for (int64_t run = first; run < stop; run++)
        for (int64_t row = 2 * run * dilation; row < (2 * run + 1) * dilation; row++)
            if (is_wanted(job, row) || is_wanted(job, row + dilation)) *end++ = row;
    block->pairs = end - rows;
    block->start = 2 * first * dilation, block->stop = 2 * stop * dilation;

    float *to = block->inputs;
    for (int height; rows < end; rows += height) {
        height = next_height(end - rows);
        for (int group = 0; group < 2 && job->spans[group]; group++) {
            const int64_t span = job->spans[group], tap = group ? job->taps - span : 0;
            if (span == 2) transform_tile(2, job, rows, height, tap, to, plane);
            else if (span == 3) transform_tile(3, job, rows, height, tap, to, plane);
            else if (span == 5) transform_tile(5, job, rows, height, tap, to, plane);
            else transform_tile(7, job, rows, height, tap, to, plane);
            to += (span + 1) * plane;
        }
    }
}

/* Each product is added to `pair`, the tile's first and second rows, while it is in registers.
 * The third place holds a point's product until that of its opposite is known.
 */
INLINE void multiply_pairs_fixed(const int rows, const PairedTasks *tasks, const float *inputs,
                                 int64_t panel, Fetch *fetch, Sums *pair) {
    const int vectors = 2;
    const Conv *job = tasks->job;
    const float *weights = job->weights + panel * tasks->products * tasks->depth * PANEL;
    const float *bias = job->bias + panel * PANEL;
    vec(*plus)[2] = pair[2];
    for (int64_t product = 0; product < tasks->products; product++) {
        const int64_t point = product > job->spans[0] ? product - job->spans[0] - 1 : product;
        Sums sums;
        if (product < 2) EACH_SUM sums[r][v] = load(bias + v * LANES);
        else if (point < 2) EACH_SUM sums[r][v] = pair[point][r][v];
        else EACH_SUM sums[r][v] = splat(0.0f);

        int64_t pace;
        /* A vector of channels needs all of its rows at once, so the next is fetched meanwhile. */
        const float *near = inputs + TILE_ROWS * (LANES + 2 * TURN);
        uintptr_t ahead = claim_fetch(fetch, tasks->depth / TURN, &pace);
        for (const float *end = weights + tasks->depth * PANEL; weights < end;) {
            ahead = fetch_turn(ahead, pace);
            for (int at = 0; at < TILE_ROWS * TURN; at += LINE) __builtin_prefetch(near + at);
            near += TILE_ROWS * TURN;
            UNROLLED for (int lane = 0; lane < TURN; lane++)
                ACCUMULATE(inputs[r * LANES + lane], r % 2);
            /* The block is aligned, so the address tells when a vector of channels is used up. */
            inputs += TURN;
            if ((uintptr_t)inputs % sizeof(vec) == 0) inputs += (TILE_ROWS - 1) * LANES;
        }

        if (point < 2) EACH_SUM pair[point][r][v] = sums[r][v];
        else if (job->spans[0] == 2)
            EACH_SUM pair[0][r][v] += sums[r][v], pair[1][r][v] += sums[r][v];
        else if (point % 2 == 0) EACH_SUM plus[r][v] = sums[r][v];
        else {
            const vec at = splat(POINTS[point / 2 - 1]);
            EACH_SUM {
                pair[0][r][v] += plus[r][v] + sums[r][v];
                pair[1][r][v] = FMA(plus[r][v] - sums[r][v], at, pair[1][r][v]);
            }
        }
    }
}

static TARGET __attribute__((noinline)) void multiply_pairs(int rows, const PairedTasks *tasks,
                                                            const float *inputs, int64_t panel,
                                                            Fetch *fetch, Sums *pair) {
#define HEIGHT(n)                                                   \
    case n:                                                         \
        multiply_pairs_fixed(n, tasks, inputs, panel, fetch, pair); \
        break;
    switch (rows) { EACH_HEIGHT(HEIGHT) }
#undef HEIGHT
}

static TARGET void convolve_block(const PairedTasks *tasks, const Block *block, int64_t panel) {
    const Conv *job = tasks->job;
    const Sink sink = open_sink(job, panel);
    const int64_t size = tasks->products * tasks->depth, tiles = ceil_div(block->pairs, TILE_ROWS);
    Fetch fetch = plan_fetch(job, panel, size * PANEL, tiles, block->start, block->stop);
    const float *inputs = block->inputs;
    const int64_t *rows = block->first_rows, *end = rows + block->pairs;
    for (int height; rows < end; rows += height, inputs += size * TILE_ROWS) {
        Sums pair[3];
        height = next_height(end - rows);
        multiply_pairs(height, tasks, inputs, panel, &fetch, pair);
        emit(&sink, rows, 0, height, pair[0]);
        emit(&sink, rows, job->dilation, height, pair[1]);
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
        *(Block *)own = (Block){-1, .first_rows = (int64_t *)(own + sizeof(Block)),
                                .inputs = (float *)(own + head)};
    }
    parallel_for(paired_task, &tasks, tasks.panels * tasks.blocks, threads);
    return 0;
}
