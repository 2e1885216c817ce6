/* A convolution over a whole segment, with the norm and the activation that come before it.
 *
 * Nothing here has to stream, so it can use Winograd's F(4, 4). A tile is four rows, and the taps
 * are taken four at a time. Since a tile and a group are equally long, group g of one tile reads
 * the transformed steps of the tile g further on, and each step is transformed once. Kernels of 3,
 * 7 and 11 taps then cost 6, 13 and 20 products a tile in place of 12, 28 and 44.
 *
 * Each product is then itself a convolution, of tiles with groups. Nested, that one is done by
 * F(2, 2) or F(2, 3), on tiles of eight rows: 7 and 11 taps cost 20 and 27 products, not 26 and 40.
 *
 * Tap by tap is the same thing with tiles of one row, groups of one tap and a single product.
 * A tile's place depends on its rows alone and no sum is ever split between threads, so neither
 * parts nor thread counts can change a bit.
 */

/* The products of a Winograd tile: + and - each of these points, and then infinity. */
#define PRODUCTS 7
static const float TILE_POINTS[3] = {1.0f, 2.0f, 0.5f};
/* By groups and then by nested product: it takes one run of steps, plus a multiple of another. */
static const struct {
    int first, second;
    float factor;
} NESTED_STEPS[2][4] = {{{0, 1, -1}, {1, 1, 0}, {2, 1, -1}},
                        {{0, 2, -1}, {1, 2, 1}, {2, 1, -1}, {3, 1, -1}}};
/* Enough rows to repay fetching the weights, which are read once a block. */
#define BLOCK_ROWS 288

typedef struct {
    const WholeConv *job;
    int64_t size, products, groups; /* rows in a tile, its products, and groups of taps */
    int64_t steps;                  /* that a tile's products are made of */
    int64_t depth, panels;          /* the depth is padded to whole vectors, of floats or words */
    int64_t vectors, chunks;        /* in that depth */
    int64_t first, tiles, blocks;   /* this part's tiles, and the blocks that they are dealt into */
    int64_t shares, share_panels;   /* a block's panels are dealt into shares */
    int64_t plane, ring_rows, tile_sums; /* floats between vectors, steps kept, a tile's floats */
    int64_t inputs_at, scales_at, ring_at, sums_at, bytes_a_thread;
    char *memory;
} WholeTasks;

/* With a dilation of d, every d tiles interleave to cover a run of rows. */
INLINE int64_t first_row(const WholeTasks *tasks, int64_t tile) {
    const int64_t dilation = tasks->job->dilation;
    return tile / dilation * dilation * tasks->size + tile % dilation;
}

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
                        int64_t at, Gathered to) {
#if HAS_INTEGERS
    const int64_t plane = tasks->plane, tiles = plane / LANES;
    const Grid words = {to.inputs + at / (2 * LANES) * plane,
                        rows == PRODUCTS ? tasks->vectors * plane : LANES, plane};
    round_rows(rows, (Grid){from, spacing, LANES}, min64(CHUNK_DEPTH, tasks->depth - at), words,
               to.scales + at / CHUNK_DEPTH * tiles, rows == PRODUCTS ? tasks->chunks * tiles : 1);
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
        for (int64_t at = 0; at < depth; at += CHUNK_DEPTH)
            round_chunk(ROUNDED_ROWS, tasks, ring + at, depth, at, to);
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
    for (int64_t at = 0; at < tasks->depth; at += CHUNK_DEPTH) {
        _Alignas(64) float products[PRODUCTS * CHUNK_DEPTH];
        transform_channels(steps, others, factor, at, min64(at + CHUNK_DEPTH, tasks->depth),
                           products, LANES, CHUNK_DEPTH);
        round_chunk(PRODUCTS, tasks, products, CHUNK_DEPTH, at, to);
    }
}

INLINE void round_nested_tile(const WholeTasks *tasks, const float **steps, Gathered to) {
    const int64_t groups = tasks->job->nested;
    for (int n = 0; n <= groups; n++) {
        const __auto_type taken = NESTED_STEPS[groups - 2][n];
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

/* One chunk of weights, and what is asked for from memory while it is in use. */
typedef struct {
    const float *weights;
    const float *scales; /* of the next tiles, if they are in integers */
    const char *ahead;
    int64_t tile_sums;
    int64_t vectors, plane, lines; /* `lines` are asked for with each vector of channels */
    int fresh;                     /* the sums start from zero */
} Chunk;

INLINE void add_products_fixed(const int rows, Chunk *chunk, const float *inputs, float *to) {
    const int vectors = 2;
    const int64_t spacing = chunk->tile_sums;
    Sums sums;
    EACH_SUM sums[r][v] = chunk->fresh ? splat(0.0f) : load(to + r * spacing + v * LANES);
    const float *weights = chunk->weights;
    const char *ahead = chunk->ahead;
    for (int64_t n = 0; n < chunk->vectors; n++, inputs += chunk->plane) {
        for (int64_t line = 0; line < chunk->lines; line++, ahead += 64)
            __builtin_prefetch(ahead, 0, 2);
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            if (lane * 16 < rows * LANES) __builtin_prefetch(inputs + chunk->plane + lane * 16);
            ACCUMULATE(inputs[r * LANES + lane], r % 2);
        }
    }
    chunk->ahead = ahead;
    EACH_SUM store(to + r * spacing + v * LANES, sums[r][v]);
}

/* Tiles go TILE_ROWS at a time, and the last few in thirds of that. Both buffers have the room. */
#define EACH_STRIP(add)                                                        \
    for (; tiles > 2 * TILE_ROWS / 3; tiles -= TILE_ROWS) {                    \
        add(TILE_ROWS, chunk, inputs, sums);                                   \
        inputs += TILE_ROWS * LANES, sums += TILE_ROWS * chunk->tile_sums;     \
    }                                                                          \
    if (tiles > TILE_ROWS / 3) add(2 * TILE_ROWS / 3, chunk, inputs, sums);    \
    else if (tiles > 0) add(TILE_ROWS / 3, chunk, inputs, sums)

static TARGET __attribute__((noinline)) void add_products(Chunk *chunk, int64_t tiles,
                                                          const float *inputs, float *sums) {
    EACH_STRIP(add_products_fixed);
}

INLINE void add_integers_fixed(const int rows, Chunk *chunk, const float *inputs, float *to) {
#if HAS_INTEGERS
    const int vectors = 2;
    Totals totals;
    EACH_SUM totals[r][v] = (ivec){0};
    const float *columns = chunk->weights, *weights = columns + PANEL, *scales = chunk->scales;
    const char *ahead = chunk->ahead;
    for (int64_t n = 0; n < chunk->vectors; n++, inputs += chunk->plane, weights += LANES * PANEL) {
        for (int64_t line = 0; line < chunk->lines; line++, ahead += 64)
            __builtin_prefetch(ahead, 0, 2);
        UNROLLED for (int at = 0; at < rows * LANES; at += LINE)
            __builtin_prefetch(inputs + chunk->plane + at);
        add_words(rows, totals, weights, inputs);
    }
    chunk->ahead = ahead, chunk->scales += rows;
    const int64_t fresh = chunk->fresh, spacing = chunk->tile_sums;
    const vec column_scales[2] = {load(columns), load(columns + LANES)};
    UNROLLED for (int r = 0; r < rows; r++, to += spacing) {
        const vec scale = splat(scales[r]);
        UNROLLED for (int v = 0; v < 2; v++) {
            const vec before = fresh ? splat(0.0f) : load(to + v * LANES);
            store(to + v * LANES, add_scaled(before, totals[r][v], column_scales[v], scale));
        }
    }
#endif
}

static TARGET __attribute__((noinline)) void add_integers(Chunk *chunk, int64_t tiles,
                                                          const float *inputs, float *sums) {
    EACH_STRIP(add_integers_fixed);
}

#ifndef WIDEN_SHORTS
#define WIDEN_SHORTS(v) __builtin_convertvector(v, ivec)
#define WIDEN_OCTETS(v) WIDEN_SHORTS(__builtin_convertvector(v, shorts))
#endif
typedef int16_t shorts __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
typedef int8_t octets __attribute__((vector_size(LANES), aligned(1), may_alias));

/* A chunk in fixed point is a scale for each column, the high 16 bits and then any low 8. */
INLINE void expand(const int has_low, const char *chunk, int64_t depth, float *to) {
    const vec scales[2] = {load((const float *)chunk), load((const float *)chunk + LANES)};
    const shorts *high = (const shorts *)(chunk + sizeof(float) * PANEL);
    const octets *low = (const octets *)(high + 2 * depth);
    for (int64_t n = 0; n < 2 * depth; n += 2)
        UNROLLED for (int v = 0; v < 2; v++) {
            ivec whole = WIDEN_SHORTS(high[n + v]);
            if (has_low) whole = whole * 256 + WIDEN_OCTETS(low[n + v]);
            store(to + (n + v) * LANES, __builtin_convertvector(whole, vec) * scales[v]);
        }
}

INLINE int64_t chunk_bytes(const WholeConv *job, int64_t depth) {
    return PANEL * (depth * job->weight_bytes + (job->weight_bytes < 4) * sizeof(float));
}

/* The last product of the last group is its fourth tap's, which it may lack. */
INLINE int is_short(const WholeConv *job) { return job->winograd && job->taps % 4; }

/* Fills `sums`, [tile][panel][product][PANEL], for the panels [first, stop). */
static TARGET void multiply_block(const WholeTasks *tasks, int64_t tiles, int64_t first,
                                  int64_t stop, Gathered gathered, float *sums) {
    const WholeConv *job = tasks->job;
    const int64_t depth = tasks->depth, plane = tasks->plane;
    const int64_t group_bytes = chunk_bytes(job, 0) * tasks->chunks + PANEL * depth * job->weight_bytes;
    const int64_t vector_depth = depth / tasks->vectors;
    _Alignas(64) float expanded[CHUNK_DEPTH * PANEL];
    Chunk chunk = {.plane = plane, .tile_sums = tasks->tile_sums};
    chunk.lines = ceil_div(vector_depth * PANEL * job->weight_bytes, 64 * ceil_div(tiles, TILE_ROWS));
    for (int64_t product = 0; product < tasks->products; product++) {
        const int64_t groups = tasks->groups - (product == tasks->products - 1 && is_short(job));
        const char *stored =
            job->weights + (product * tasks->panels * tasks->groups + first * groups) * group_bytes;
        for (int64_t panel = first; panel < stop; panel++) {
            float *to = sums + ((panel - first) * tasks->products + product) * PANEL;
            for (int64_t tile = 0; tile < tiles && !groups; tile++)
                memset(to + tile * tasks->tile_sums, 0, sizeof(float) * PANEL);
            for (int64_t group = 0; group < groups; group++)
                for (int64_t at = 0; at < depth; at += CHUNK_DEPTH) {
                    const int64_t channels = min64(CHUNK_DEPTH, depth - at);
                    const int64_t tile = group * job->dilation;
                    const int64_t vector = product * tasks->vectors + at / vector_depth;
                    const float *inputs = gathered.inputs + vector * plane + tile * LANES;
                    const char *own = stored;
                    chunk.weights = (const float *)own;
                    chunk.ahead = stored += chunk_bytes(job, channels);
                    chunk.vectors = channels / vector_depth, chunk.fresh = !group && !at;
                    if (job->integers) {
                        const int64_t number = product * tasks->chunks + at / CHUNK_DEPTH;
                        chunk.scales = gathered.scales + number * (plane / LANES) + tile;
                        add_integers(&chunk, tiles, inputs, to);
                        continue;
                    }
                    if (job->weight_bytes == 2) expand(0, own, channels, expanded);
                    if (job->weight_bytes == 3) expand(1, own, channels, expanded);
                    if (job->weight_bytes < 4) chunk.weights = expanded;
                    add_products(&chunk, tiles, inputs, to);
                }
        }
    }
}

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

/* A thread takes neighbouring tasks, so it gathers a block once for all the shares that it meets. */
static TARGET void whole_task(const void *argument, int64_t index, int thread) {
    const WholeTasks *tasks = argument;
    char *own = tasks->memory + thread * tasks->bytes_a_thread;
    const Gathered inputs = {(float *)(own + tasks->inputs_at), (float *)(own + tasks->scales_at)};
    float *ring = (float *)(own + tasks->ring_at), *sums = (float *)(own + tasks->sums_at);
    const int64_t block = index / tasks->shares, strips = ceil_div(tasks->tiles, TILE_ROWS);
    const int64_t first = tasks->first + strips * block / tasks->blocks * TILE_ROWS;
    const int64_t stop =
        tasks->first + min64(strips * (block + 1) / tasks->blocks * TILE_ROWS, tasks->tiles);
    int64_t *gathered = (int64_t *)own;
    if (*gathered != block) {
        *gathered = block;
        const int64_t padded = first + ceil_div(stop - first, TILE_ROWS / 3) * (TILE_ROWS / 3);
        const int64_t reached = padded + (tasks->groups - 1) * tasks->job->dilation;
        /* No step writes a vector that is all padding. */
        if (tasks->depth - tasks->job->depth >= LANES)
            memset(ring, 0, tasks->sums_at - tasks->ring_at);
        (tasks->job->winograd ? gather_tiles : gather_steps)(tasks, first, reached, inputs, ring);
    }
    const int64_t first_panel = index % tasks->shares * tasks->share_panels;
    const int64_t stop_panel = min64(first_panel + tasks->share_panels, tasks->panels);
    multiply_block(tasks, stop - first, first_panel, stop_panel, inputs, sums);
    write_block(tasks, first, stop, first_panel, stop_panel, sums);
}

static TARGET int convolve_whole(const WholeConv *job, int threads) {
    WholeTasks tasks = {job, 1, 1, job->taps, 1};
    if (job->winograd) tasks = (WholeTasks){job, 4, PRODUCTS, ceil_div(job->taps, 4), PRODUCTS};
    if (job->nested)
        tasks = (WholeTasks){job, 8, PRODUCTS * (job->nested + 1), 1, PRODUCTS + 4 * job->nested};
    const int64_t vector_depth = job->integers ? 2 * LANES : LANES;
    tasks.vectors = ceil_div(job->depth, vector_depth);
    tasks.depth = tasks.vectors * vector_depth;
    tasks.chunks = ceil_div(tasks.depth, CHUNK_DEPTH);
    tasks.panels = ceil_div(job->columns, PANEL);
    const int64_t run = tasks.size * job->dilation;
    const int64_t all = job->rows / run * job->dilation + min64(job->rows % run, job->dilation);
    tasks.first = all * job->part / job->parts;
    tasks.tiles = all * (job->part + 1) / job->parts - tasks.first;
    if (!tasks.tiles) return 0;

    /* Tap by tap, the weights are too many for any cache, and so are worth a longer block. */
    const int64_t block_tiles = job->winograd ? BLOCK_ROWS / tasks.size : BLOCK_ROWS / 2;
    tasks.blocks = ceil_div(tasks.tiles, block_tiles);
    const int64_t most_panels = (job->winograd ? 128 : 64) / PANEL;
    const int64_t to_balance = threads > 1 ? ceil_div(4 * threads, tasks.blocks) : 1;
    tasks.share_panels = min64(ceil_div(tasks.panels, to_balance), most_panels);
    tasks.shares = ceil_div(tasks.panels, tasks.share_panels);

    const int64_t most_tiles = ceil_div(ceil_div(tasks.tiles, TILE_ROWS), tasks.blocks) * TILE_ROWS;
    const int64_t reached = most_tiles + (tasks.groups - 1) * job->dilation;
    /* An odd number of tiles keeps the planes out of each other's cache sets. */
    tasks.plane = (ceil_div(reached, ROUNDED_ROWS) * ROUNDED_ROWS + 1) * LANES;
    for (tasks.ring_rows = ROUNDED_ROWS; tasks.ring_rows < tasks.steps * job->dilation;)
        tasks.ring_rows *= 2;
    const int64_t plane_bytes = sizeof(float) * tasks.products * tasks.plane;
    tasks.inputs_at = whole_lines(sizeof(int64_t));
    tasks.scales_at = tasks.inputs_at + whole_lines(tasks.vectors * plane_bytes);
    tasks.ring_at = tasks.scales_at + whole_lines(tasks.chunks * plane_bytes / LANES);
    tasks.sums_at = tasks.ring_at + whole_lines(sizeof(float) * tasks.ring_rows * tasks.depth);
    tasks.tile_sums = (tasks.share_panels * tasks.products | 1) * PANEL;
    tasks.bytes_a_thread = tasks.sums_at + whole_lines(sizeof(float) * most_tiles * tasks.tile_sums);
    if (!(tasks.memory = pool_scratch(threads * tasks.bytes_a_thread))) return -1;
    for (int thread = 0; thread < threads; thread++)
        *(int64_t *)(tasks.memory + thread * tasks.bytes_a_thread) = -1;
    parallel_for(whole_task, &tasks, tasks.blocks * tasks.shares, threads);
    return 0;
}
