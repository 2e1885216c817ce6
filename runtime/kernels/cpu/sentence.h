/* Layer normalisation and attention, for text encoders that read a whole sentence at once.
 * A row is always one task's work, so thread counts cannot change a result here either.
 */
#include <math.h>

#define NORM_ROWS 16

INLINE vec depthwise(const Norm *job, int64_t row, int64_t channel) {
    const int64_t channels = job->channels, count = channels - channel;
    vec sum = load_some(job->bias + channel, count);
    for (int64_t tap = 0; tap < job->taps; tap++) {
        int64_t step = row + (tap - job->taps / 2) * job->dilation;
        if (step < 0 || step >= job->rows) continue;
        sum = FMA(load_some(job->x + step * channels + channel, count),
                  load_some(job->weights + tap * channels + channel, count), sum);
    }
    return sum;
}

INLINE void normalize_row(const Norm *job, int64_t row) {
    const int64_t channels = job->channels;
    const float *x = job->x + row * channels;
    float *y = job->y + row * channels;
    if (job->taps) {
        for (int64_t c = 0; c < channels; c += LANES)
            store_some(y + c, depthwise(job, row, c), channels - c);
        x = y;
    }
    const float scale = centre(x, y, channels, 1, (float)job->epsilon);
    for (int64_t c = 0; c < channels; c += LANES) {
        const int64_t count = channels - c;
        vec v = FMA(load_some(y + c, count) * scale, load_some(job->gamma + c, count),
                    load_some(job->beta + c, count));
        if (job->gelu) v = gelu(v);
        if (job->addend) v += load_some(job->addend + row * channels + c, count);
        store_some(y + c, v, count);
    }
}

static TARGET void normalize_task(const void *argument, int64_t index, int thread) {
    const Norm *job = argument;
    for (int64_t row = index * NORM_ROWS; row < min64((index + 1) * NORM_ROWS, job->rows); row++)
        normalize_row(job, row);
}

static TARGET void normalize(const Norm *job, int threads) {
    parallel_for(normalize_task, job, ceil_div(job->rows, NORM_ROWS), threads);
}

/* Both of attention's products are one-tap convolutions, with keys and then values as weights.
 * The relative embeddings ride along as extra keys and extra values.
 */
typedef struct {
    const Attention *job;
    int64_t entries;              /* rows, then offsets */
    int64_t key_size, value_size; /* floats in one head's packed matrices */
    float *keys, *values, *scores;
    const float *zeros;
} AttentionTasks;

static TARGET void pack_task(const void *argument, int64_t index, int thread) {
    const AttentionTasks *tasks = argument;
    const Attention *job = tasks->job;
    const int64_t head = index / 2, width = job->width, all = job->heads * width;
    const int is_value = index % 2;
    float *packed = is_value ? tasks->values + head * tasks->value_size
                             : tasks->keys + head * tasks->key_size;
    memset(packed, 0, sizeof(float) * (is_value ? tasks->value_size : tasks->key_size));
    for (int64_t entry = 0; entry < tasks->entries; entry++) {
        const float *relative = is_value ? job->relative_values : job->relative_keys;
        const float *from = entry < job->rows
                                ? job->qkv + (3 * entry + 1 + is_value) * all + head * width
                                : relative + (entry - job->rows) * width;
        if (is_value)
            for (int64_t c = 0; c < width; c += PANEL)
                memcpy(packed + (c / PANEL * tasks->entries + entry) * PANEL, from + c,
                       sizeof(float) * min64(PANEL, width - c));
        else
            for (int64_t c = 0; c < width; c++)
                packed[(entry / PANEL * width + c) * PANEL + entry % PANEL] = from[c];
    }
}

INLINE void softmax(float *scores, int64_t rows) {
    vec peaks = splat(scores[0]), sum = splat(0.0f);
    int64_t key = 0;
    for (; key + LANES <= rows; key += LANES) peaks = MAX(peaks, load(scores + key));
    float peak = scores[0];
    for (; key < rows; key++) peak = scores[key] > peak ? scores[key] : peak;
    for (int lane = 0; lane < LANES; lane++) peak = peaks[lane] > peak ? peaks[lane] : peak;
    for (key = 0; key < rows; key += LANES) {
        /* The floor keeps weights, and their products, clear of slow subnormal numbers. */
        vec shifted = MAX(splat(-40.0f), load_some(scores + key, rows - key) - peak);
        store_some(scores + key, exponential(shifted), rows - key);
        sum += load_some(scores + key, rows - key);
    }
    const float scale = 1.0f / sum_lanes(sum);
    for (key = 0; key < rows; key += LANES)
        store_some(scores + key, load_some(scores + key, rows - key) * scale, rows - key);
}

/* Turns one query's scores into weights. Each offset then takes the weight of its key. */
INLINE void soften(const Attention *job, int64_t query, float *scores) {
    const int64_t rows = job->rows, nearest = query - job->window;
    float *offsets = scores + rows;
    for (int64_t n = 0; n <= 2 * job->window; n++)
        if (nearest + n >= 0 && nearest + n < rows) scores[nearest + n] += offsets[n];
    softmax(scores, rows);
    for (int64_t n = 0; n <= 2 * job->window; n++)
        offsets[n] = nearest + n >= 0 && nearest + n < rows ? scores[nearest + n] : 0.0f;
}

static TARGET void attend_task(const void *argument, int64_t index, int thread) {
    const AttentionTasks *tasks = argument;
    const Attention *job = tasks->job;
    const int64_t tiles = ceil_div(job->rows, TILE_ROWS), head = index / tiles;
    const int64_t first = index % tiles * TILE_ROWS, stop = min64(first + TILE_ROWS, job->rows);
    const int64_t width = job->width, all = job->heads * width, entries = tasks->entries;
    float *scores = tasks->scores + (head * job->rows + first) * entries;

    Conv product = {.taps = 1, .scale = 1.0, .bias = tasks->zeros, .origin = first};
    product.start = first, product.stop = stop;
    product.source = (View){job->qkv + head * width, 3 * all, 0, job->rows};
    product.weights = tasks->keys + head * tasks->key_size;
    product.depth = width, product.columns = entries, product.outputs[0] = scores;
    for (int64_t panel = 0; panel * PANEL < entries; panel++)
        convolve_rows(&product, panel, first, stop);
    for (int64_t query = first; query < stop; query++)
        soften(job, query, scores + (query - first) * entries);

    float mixed[TILE_ROWS * width];
    product.source = (View){scores, entries, first, job->rows};
    product.weights = tasks->values + head * tasks->value_size;
    product.depth = entries, product.columns = width, product.outputs[0] = mixed;
    for (int64_t panel = 0; panel * PANEL < width; panel++)
        convolve_rows(&product, panel, first, stop);
    for (int64_t query = first; query < stop; query++)
        memcpy(job->y + query * all + head * width, mixed + (query - first) * width,
               sizeof(float) * width);
}

static TARGET int attend(const Attention *job, int threads) {
    AttentionTasks tasks = {job, job->rows + 2 * job->window + 1};
    const int64_t padded_entries = ceil_div(tasks.entries, PANEL) * PANEL;
    const int64_t padded_width = ceil_div(job->width, PANEL) * PANEL;
    const int64_t zeros = max64(padded_entries, padded_width);
    tasks.key_size = padded_entries * job->width;
    tasks.value_size = padded_width * tasks.entries;
    const int64_t per_head = tasks.key_size + tasks.value_size + job->rows * tasks.entries;
    /* Not the pool's scratch, which would stay as large as the longest sentence made it. */
    void *memory = allocate_lines(sizeof(float) * (zeros + job->heads * per_head));
    if (!memory) return -1;
    tasks.zeros = memset(memory, 0, sizeof(float) * zeros);
    tasks.keys = (float *)memory + zeros;
    tasks.values = tasks.keys + job->heads * tasks.key_size;
    tasks.scores = tasks.values + job->heads * tasks.value_size;
    parallel_for(pack_task, &tasks, 2 * job->heads, threads);
    parallel_for(attend_task, &tasks, job->heads * ceil_div(job->rows, TILE_ROWS), threads);
    free_lines(memory);
    return 0;
}
