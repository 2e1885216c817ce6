/* A post-norm transformer layer. A token's result depends on its own sequence alone. */
#include "product.h"
#include "dots.h"

#define PAGE 64 /* tokens, as in pages.py */
/* Enough sums in flight to hide a product's latency. */
#define KEY_VECTORS (PAGE / LANES < 8 ? PAGE / LANES : 8)

INLINE float *page_of(const PostNorm *job, int64_t row, int64_t head, int64_t token) {
    const int64_t page = job->table[job->slots[row] * job->table_stride + token / PAGE];
    return job->cache + page * job->page_stride + head * 2 * PAGE * (job->out.depth / job->heads);
}

INLINE void score_page(const float *query, int64_t width, const float *keys, float *scores) {
    const vec scale = splat(1.0f / sqrtf((float)width));
    for (int first = 0; first < PAGE; first += KEY_VECTORS * LANES) {
        vec sums[KEY_VECTORS] = {0};
        for (int64_t c = 0; c < width; c++)
            UNROLLED for (int v = 0; v < KEY_VECTORS; v++) {
                const float *at = keys + c * PAGE + first + v * LANES;
                if (v * LANES % LINE == 0) __builtin_prefetch(at + PAGE * width, 0, 2);
                sums[v] = FMA(splat(query[c]), load(at), sums[v]);
            }
        UNROLLED for (int v = 0; v < KEY_VECTORS; v++)
            store(scores + first + v * LANES, sums[v] * scale);
    }
}

/* One panel of a head's output. Four interleaved sums again hide the latency. */
INLINE void mix_values(const PostNorm *job, int64_t row, int64_t head, int64_t column,
                       const float *weights, float *to) {
    const int64_t width = job->out.depth / job->heads, seen = job->seen[row];
    vec sums[4][2] = {0};
    for (int64_t first = 0; first < seen; first += PAGE) {
        const float *values = page_of(job, row, head, first) + PAGE * width + column;
        const int64_t count = min64(seen - first, PAGE);
        for (int64_t token = 0; token < count; token += 4)
            UNROLLED for (int n = 0; n < 4; n++) {
                if (token + n >= count) break;
                UNROLLED for (int v = 0; v < 2; v++)
                    sums[n][v] = FMA(splat(weights[first + token + n]),
                                     load(values + (token + n) * width + v * LANES), sums[n][v]);
            }
    }
    for (int v = 0; v < 2; v++)
        store(to + v * LANES, (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]));
}

static TARGET void store_task(const void *argument, int64_t head, int thread) {
    const PostNorm *job = argument;
    const int64_t all = job->out.depth, width = all / job->heads;
    for (int64_t row = 0; row < job->rows; row++) {
        const float *key = job->scratch + (3 * row + 1) * all + head * width;
        const int64_t place = job->positions[row] % PAGE;
        float *page = page_of(job, row, head, job->positions[row]);
        for (int64_t c = 0; c < width; c++) page[c * PAGE + place] = key[c];
        memcpy(page + (PAGE + place) * width, key + all, sizeof(float) * width);
    }
}

static TARGET void head_task(const void *argument, int64_t head, int thread) {
    const PostNorm *job = argument;
    const int64_t all = job->out.depth, width = all / job->heads;
    float scores[job->table_stride * PAGE];
    store_task(job, head, thread);
    for (int64_t row = 0; row < job->rows; row++) {
        const float *query = job->scratch + 3 * row * all + head * width;
        float *mixed = job->scratch + (3 * job->rows + row) * all + head * width;
        for (int64_t first = 0; first < job->seen[row]; first += PAGE)
            score_page(query, width, page_of(job, row, head, first), scores + first);
        softmax(scores, job->seen[row]);
        for (int64_t column = 0; column < width; column += PANEL)
            mix_values(job, row, head, column, scores, mixed + column);
    }
}

INLINE void add_and_normalize(const PostNorm *job, int n, const float *x, int threads) {
    project(&(Product){n ? job->down : job->out, x, job->x, job->x, job->rows}, threads);
    Norm norm = {.x = job->x, .y = job->x, .gamma = job->gammas[n], .beta = job->betas[n]};
    norm.rows = job->rows, norm.channels = job->out.columns, norm.epsilon = job->epsilon;
    normalize(&norm, threads);
}

static TARGET void transform(const PostNorm *job, int threads) {
    float *mixed = job->scratch + 3 * job->rows * job->out.depth;
    float *inner = mixed + job->rows * job->out.depth;
    project(&(Product){job->qkv, job->x, 0, job->scratch, job->rows}, threads);
    parallel_for(job->keys_only ? store_task : head_task, job, job->heads, threads);
    if (job->keys_only) return;
    add_and_normalize(job, 0, mixed, threads);
    project(&(Product){job->up, job->x, 0, inner, job->rows}, threads);
    add_and_normalize(job, 1, inner, threads);
}

#define POST_NORM_KERNELS project, transform, dot
