/* The first step of whole_conv.h: a block's inputs are activated, transformed and rounded. */

/* Snake, for inputs that are about to be rounded. */
enum { ROUGH_SNAKE = -1 };

INLINE vec activate_input(const int activation, const WholeConv *job, const float *x, int64_t at,
                          const int64_t count) {
    vec v = load_some(x + at, count);
    if (job->affine)
        v = FMA(v, load_some(job->affine + at, count),
                load_some(job->affine + job->depth + at, count));
    switch (activation) {
    case BEFORE_LEAKY_RELU:
        return MAX(v * (float)job->slope, v);
    case BEFORE_SNAKE:
        return FMA(sine_squared(v * load_some(job->alpha + at, count)),
                   load_some(job->inverse_alpha + at, count), v);
    case ROUGH_SNAKE:
        return FMA(rough_sine_squared(v * load_some(job->alpha + at, count)),
                   load_some(job->inverse_alpha + at, count), v);
    case BEFORE_GELU:
        return v * sigmoid(v * FMA(v * v, splat(0.0713548163f), splat(1.59576912f)));
    default:
        return v;
    }
}

INLINE void activate_fixed(const int activation, const WholeConv *job, const float *x, float *to,
                           int64_t spacing) {
    int64_t at = 0;
    for (; at + LANES <= job->depth; at += LANES, to += spacing) {
        __builtin_prefetch(x + 8 * job->x_stride + at);
        store(to, activate_input(activation, job, x, at, LANES));
    }
    if (at < job->depth) store(to, activate_input(activation, job, x, at, job->depth - at));
}

/* Writes one step's vectors `spacing` floats apart. Steps outside the segment are zeros. */
INLINE void activate_step(const WholeConv *job, int64_t step, float *to, int64_t spacing) {
    if (step < 0 || step >= job->x_rows) {
        for (int64_t at = 0; at < job->depth; at += LANES, to += spacing) store(to, splat(0.0f));
        return;
    }
    const float *x = job->x + step * job->x_stride;
    if (job->activation == BEFORE_SNAKE && job->integers)
        activate_fixed(ROUGH_SNAKE, job, x, to, spacing);
    else if (job->activation == BEFORE_SNAKE) activate_fixed(BEFORE_SNAKE, job, x, to, spacing);
    else if (job->activation == BEFORE_GELU) activate_fixed(BEFORE_GELU, job, x, to, spacing);
    else if (job->activation) activate_fixed(BEFORE_LEAKY_RELU, job, x, to, spacing);
    else activate_fixed(BEFORE_NOTHING, job, x, to, spacing);
}

/* Each product filters the steps by the polynomial whose roots are all the other points. */
INLINE void transform_steps(const vec *d, float *to, int64_t spacing) {
    UNROLLED for (int n = 0; n < 3; n++) {
        const float p = TILE_POINTS[n], q = TILE_POINTS[(n + 1) % 3], r = TILE_POINTS[(n + 2) % 3];
        const vec sum = splat(-(q * q + r * r)), product = splat(q * q * r * r);
        const vec even = FMA(d[0], product, FMA(d[2], sum, d[4]));
        const vec odd = FMA(d[1], product, FMA(d[3], sum, d[5]));
        store(to + 2 * n * spacing, FMA(even, splat(p), odd));
        store(to + (2 * n + 1) * spacing, FMA(even, splat(-p), odd));
    }
    store(to + 6 * spacing, FMA(d[2] - d[4], splat(5.25f), d[6] - d[0]));
}

/* What a thread has gathered: a block's inputs and, if they are words, their scales. */
typedef struct {
    float *inputs; /* [product][vector of channels][tile][LANES] */
    float *scales; /* [product][chunk][tile] */
} Gathered;

/* Rounds some rows of one chunk. They are a tile's products, or else successive tiles. */
INLINE void round_chunk(const int rows, const WholeTasks *tasks, float *from, int64_t spacing,
                        int64_t chunk, Gathered to) {
#if HAS_INTEGERS
    const int64_t plane = tasks->plane, tiles = plane / LANES, at = chunk * tasks->job->chunk_depth;
    const int64_t channels = min64(tasks->job->chunk_depth, tasks->depth - at);
    const Grid words = {to.inputs + at / (2 * LANES) * plane,
                        rows == PRODUCTS ? tasks->vectors * plane : LANES, plane};
    round_rows(rows, (Grid){from, spacing, LANES}, channels, words, to.scales + chunk * tiles,
               rows == PRODUCTS ? tasks->chunks * tiles : 1);
#endif
}

/* Tap by tap, for the tiles [first, stop). */
static TARGET void gather_steps(const WholeTasks *tasks, int64_t first, int64_t stop, Gathered to,
                                float *ring) {
    const WholeConv copy = *tasks->job, *job = &copy; /* which no store can change */
    const int64_t depth = tasks->depth;
    if (!job->integers) {
        for (int64_t tile = first; tile < stop; tile++, to.inputs += LANES)
            activate_step(job, tile + job->first_tap, to.inputs, tasks->plane);
        return;
    }
    for (int64_t tile = first; tile < stop; tile += ROUNDED_ROWS) {
        for (int r = 0; r < ROUNDED_ROWS; r++)
            activate_step(job, tile + r + job->first_tap, ring + r * depth, LANES);
        for (int64_t chunk = 0; chunk < tasks->chunks; chunk++)
            round_chunk(ROUNDED_ROWS, tasks, ring + chunk * job->chunk_depth, depth, chunk, to);
        to.inputs += ROUNDED_ROWS * LANES, to.scales += ROUNDED_ROWS;
    }
}

/* Transforms `steps`, plus `factor` times `others` if there are any. */
INLINE void transform_channels(const float **steps, const float **others, float factor,
                               int64_t first, int64_t stop, float *to, int64_t vector_spacing,
                               int64_t product_spacing) {
    for (int64_t at = first; at < stop; at += LANES, to += vector_spacing) {
        vec d[PRODUCTS];
        UNROLLED for (int i = 0; i < PRODUCTS; i++) {
            d[i] = load(steps[i] + at);
            if (others) d[i] = FMA(load(others[i] + at), splat(factor), d[i]);
        }
        transform_steps(d, to, product_spacing);
    }
}

INLINE void round_tile(const WholeTasks *tasks, const float **steps, const float **others,
                       float factor, Gathered to) {
    _Alignas(64) float products[PRODUCTS * MOST_CHUNK_DEPTH];
    for (int64_t chunk = 0; chunk < tasks->chunks; chunk++) {
        const int64_t first = chunk * tasks->job->chunk_depth;
        const int64_t stop = min64(first + tasks->job->chunk_depth, tasks->depth);
        transform_channels(steps, others, factor, first, stop, products, LANES, MOST_CHUNK_DEPTH);
        round_chunk(PRODUCTS, tasks, products, MOST_CHUNK_DEPTH, chunk, to);
    }
}

/* A nested product takes the steps of one plain tile, plus a multiple of another's. */
typedef struct {
    int first, second;
    float factor;
} Nesting;

/* For two groups of taps, and for three. */
static const Nesting NESTINGS[2][4] = {{{0, 1, -1}, {1, 1, 0}, {2, 1, -1}},
                                       {{0, 2, -1}, {1, 2, 1}, {2, 1, -1}, {3, 1, -1}}};

INLINE void round_nested_tile(const WholeTasks *tasks, const float **steps, Gathered to) {
    const int64_t groups = tasks->job->nested;
    for (int n = 0; n <= groups; n++) {
        const Nesting taken = NESTINGS[groups - 2][n];
        round_tile(tasks, steps + 4 * taken.first, steps + 4 * taken.second, taken.factor, to);
        to.inputs += PRODUCTS * tasks->vectors * tasks->plane;
        to.scales += PRODUCTS * tasks->chunks * tasks->plane / LANES;
    }
}

static TARGET void gather_tiles(const WholeTasks *tasks, int64_t first, int64_t stop, Gathered to,
                                float *ring) {
    const WholeConv copy = *tasks->job, *job = &copy;
    const int64_t plane = tasks->plane, depth = tasks->depth, last_row = tasks->ring_rows - 1;
    int64_t activated = first_row(tasks, first);
    for (int64_t tile = first; tile < stop; tile++, to.inputs += LANES, to.scales++) {
        const int64_t row = first_row(tasks, tile);
        for (; activated <= row + (tasks->steps - 1) * job->dilation; activated++)
            activate_step(job, activated + job->first_tap, ring + (activated & last_row) * depth,
                          LANES);
        const float *steps[PRODUCTS + 4 * 3];
        for (int i = 0; i < tasks->steps; i++)
            steps[i] = ring + ((row + i * job->dilation) & last_row) * depth;
        if (job->nested) round_nested_tile(tasks, steps, to);
        else if (job->integers) round_tile(tasks, steps, 0, 0, to);
        else transform_channels(steps, 0, 0, 0, depth, to.inputs, plane, tasks->vectors * plane);
    }
}
