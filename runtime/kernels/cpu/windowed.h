/* A decoder's attention, over a window of the keys and values that its stream keeps.
 *
 * A head keeps position p in the slot p % slots. Its keys are [panel of slots][channel][PANEL] and
 * its values [panel of channels][slot][PANEL], so both serve as the weights of a register tile.
 *
 * A tile's rows share the keys that any of them sees, and each gives the others' a weight of zero.
 * Keys are summed in order of position, and a position decides its lane. So a row's bits do not
 * depend on which rows share its tile.
 */

/* An angle counts 2^-32 of a turn. One in the far half of the circle is mirrored into the near. */
INLINE vec sine_of_turns(uvec angle) {
    const uvec far = (uvec)((ivec)(angle ^ angle << 1) >> 31);
    const uvec near = (angle & ~far) | ((0x80000000u - angle) & far);
    return sine(__builtin_convertvector((ivec)near, vec) * (6.28318531f / 4294967296.0f));
}

INLINE vec swap_neighbours(vec x) {
    typedef uint64_t pairs __attribute__((vector_size(4 * LANES)));
    return (vec)((pairs)x << 32 | (pairs)x >> 32);
}

typedef struct {
    int64_t width, padded; /* channels, and the same in whole panels */
    int64_t column;        /* its first, among the queries */
    float *keys, *values;
    float *queries, *scores; /* a tile's: [TILE_ROWS][padded] and [TILE_ROWS][slots + PANEL] */
} WindowHead;

/* Rotates one row's query into `query`, and keeps its key and value. */
INLINE void take_row(const Conv *job, const WindowHead *head, int64_t row, float *query) {
    const float *from = step_at(job, row) + head->column;
    const int64_t slot = row % job->slots;
    float *keys = head->keys + slot / PANEL * head->width * PANEL + slot % PANEL;
    for (int64_t c = 0; c < head->width; c += LANES) {
        const int64_t count = min64(head->width - c, LANES);
        const uvec angle = (uvec)load(job->weights + c) * (uint32_t)row;
        const vec along = sine_of_turns(angle + (1u << 30)), across = sine_of_turns(angle);
        const vec q = load_some(from + c, count), k = load_some(from + job->columns + c, count);
        store(query + c, FMA(q, along, swap_neighbours(q) * across));
        float key[LANES];
        store(key, FMA(k, along, swap_neighbours(k) * across));
        if (count == LANES) UNROLLED for (int n = 0; n < LANES; n++) keys[(c + n) * PANEL] = key[n];
        else for (int n = 0; n < count; n++) keys[(c + n) * PANEL] = key[n];
        store(head->values + (c / PANEL * job->slots + slot) * PANEL + c % PANEL,
              load_some(from + 2 * job->columns + c, count));
    }
}

INLINE void multiply_kept_fixed(const int rows, const float *x, int64_t stride,
                                const float *weights, int64_t depth, int resumes, float *y,
                                int64_t y_stride) {
    const int vectors = 2;
    Sums sums;
    EACH_SUM sums[r][v] = resumes ? load(y + r * y_stride + v * LANES) : splat(0.0f);
    const float *end = x + depth;
    for (; x + TURN <= end; x += TURN)
        UNROLLED for (int lane = 0; lane < TURN; lane++) {
            __builtin_prefetch((const char *)weights + WEIGHTS_AHEAD_BYTES / 4);
            ACCUMULATE(x[r * stride + lane], 0);
        }
    for (; x < end; x++) ACCUMULATE(x[r * stride], 0);
    EACH_SUM store(y + r * y_stride + v * LANES, sums[r][v]);
}

/* A panel of y is set to x times the weights, or if it `resumes` has that added. */
static TARGET __attribute__((noinline)) void multiply_kept(int rows, const float *x, int64_t stride,
                                                          const float *weights, int64_t depth,
                                                          int resumes, float *y, int64_t y_stride) {
#define HEIGHT(n)                                                               \
    case n:                                                                     \
        multiply_kept_fixed(n, x, stride, weights, depth, resumes, y, y_stride); \
        break;
    switch (rows) { EACH_HEIGHT(HEIGHT) }
#undef HEIGHT
}

/* Turns the scores [low, high] into weights and the rest into zeros. Returns the weights' sum. */
INLINE float weigh(float *scores, int64_t count, int64_t low, int64_t high) {
    vec peaks = splat(scores[high]), sum = splat(0.0f);
    if (high - low < LANES)
        for (int64_t at = low; at < high; at++) peaks = MAX(peaks, splat(scores[at]));
    else
        for (int64_t at = low; at < high; at += LANES)
            peaks = MAX(peaks, load(scores + min64(at, high - LANES)));
    float peak = peaks[0];
    UNROLLED for (int n = 1; n < LANES; n++) peak = peaks[n] > peak ? peaks[n] : peak;

    static const int32_t NUMBERS[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec key;
    memcpy(&key, NUMBERS, sizeof key);
    for (int64_t at = 0; at < count; at += LANES, key += LANES) {
        /* The floor keeps weights, and their products, clear of slow subnormal numbers. */
        const vec weights = bounded_exponential(MAX(splat(-40.0f), load(scores + at) - peak));
        const vec seen = (vec)((ivec)weights & (key >= (int32_t)low) & (key <= (int32_t)high));
        store(scores + at, seen);
        sum += seen;
    }
    return sum_lanes(sum);
}

INLINE void attend_tile(const Conv *job, const WindowHead *head, int64_t row, int rows) {
    const int64_t slots = job->slots, stride = slots + PANEL, width = head->width;
    const int64_t oldest = max64(row - job->lookback, 0), stop = row + rows;
    const int64_t base = oldest / PANEL * PANEL; /* the position of the first score */
    for (int r = 0; r < rows; r++) take_row(job, head, row + r, head->queries + r * head->padded);
    for (int64_t at = base, slot = base % slots; at < stop; at += PANEL) {
        multiply_kept(rows, head->queries, head->padded, head->keys + slot * width, width, 0,
                     head->scores + (at - base), stride);
        if ((slot += PANEL) == slots) slot = 0;
    }
    float totals[TILE_ROWS], *mixed = head->queries;
    for (int r = 0; r < rows; r++)
        totals[r] = weigh(head->scores + r * stride, stop - base,
                          max64(row + r - job->lookback, 0) - base, row + r - base);
    const int64_t slot = oldest % slots, before_wrap = min64(stop - oldest, slots - slot);
    const float *weights = head->scores + (oldest - base);
    for (int64_t c = 0; c < width; c += PANEL) {
        const float *values = head->values + c * slots;
        multiply_kept(rows, weights, stride, values + slot * PANEL, before_wrap, 0, mixed + c,
                     head->padded);
        if (oldest + before_wrap < stop)
            multiply_kept(rows, weights + before_wrap, stride, values, stop - oldest - before_wrap,
                         1, mixed + c, head->padded);
    }
    for (int r = 0; r < rows; r++) {
        float *y = output_at(job, row + r) + head->column;
        const float scale = 1.0f / totals[r];
        for (int64_t c = 0; c < width; c += LANES)
            store_some(y + c, load(mixed + r * head->padded + c) * scale, width - c);
    }
}

typedef struct {
    const Conv *job;
    int64_t width, padded, floats_a_thread;
    float *memory;
} WindowTasks;

static TARGET void window_task(const void *argument, int64_t index, int thread) {
    const WindowTasks *tasks = argument;
    const Conv job = *tasks->job;
    WindowHead head = {tasks->width, tasks->padded, index * tasks->width};
    head.keys = job.keys + index * job.slots * (head.width + head.padded);
    head.values = head.keys + job.slots * head.width;
    head.queries = tasks->memory + thread * tasks->floats_a_thread;
    head.scores = head.queries + TILE_ROWS * head.padded;
    for (int64_t row = job.start, rows; row < job.stop; row += rows)
        attend_tile(&job, &head, row, (int)(rows = next_height(job.stop - row)));
}

static TARGET int attend_in_window(const Conv *job, int threads) {
    WindowTasks tasks = {job, job->columns / job->heads};
    tasks.padded = ceil_div(tasks.width, PANEL) * PANEL;
    const int64_t floats_a_row = tasks.padded + job->slots + PANEL;
    const int64_t bytes = whole_lines(sizeof(float) * TILE_ROWS * floats_a_row);
    tasks.floats_a_thread = bytes / sizeof(float);
    if (!(tasks.memory = pool_scratch(threads * bytes))) return -1;
    parallel_for(window_task, &tasks, job->heads, threads);
    return 0;
}
