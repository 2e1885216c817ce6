/* Attention to a paged cache. A row's result depends on its own sequence alone. */

#define PAGE 64 /* tokens, as in pages.py */
/* Enough sums in flight to hide a product's latency. */
#define KEY_VECTORS (PAGE / LANES < 8 ? PAGE / LANES : 8)

INLINE float *page_of(const Paged *paged, Place place, int64_t kv_head, int64_t number) {
    const int64_t page = paged->table[place.slot * paged->table_stride + number];
    return paged->cache + page * paged->page_stride + kv_head * 2 * PAGE * paged->head_width;
}

/* How many tokens the row sees in the page that begins with that token. */
INLINE int64_t seen_from(Place place, int64_t first) {
    const int64_t end = first < place.prefix ? min64(place.prefix, place.seen) : place.seen;
    return min64(end - first, PAGE);
}

INLINE const float *head_of(const Operation *job, int64_t row, int64_t head) {
    const Paged *paged = &job->paged;
    return job->x + (row * (paged->heads + 2 * paged->kv_heads) + head) * paged->head_width;
}

/* Copies a head, and turns neighbouring channels by the position's angles if there are any. */
INLINE void turn(const Paged *paged, Place place, const float *from, float *to, int64_t stride) {
    const int64_t width = paged->head_width;
    if (!paged->turns) {
        for (int64_t c = 0; c < width; c++) to[c * stride] = from[c];
        return;
    }
    const float *turns = paged->turns + place.position * width;
    for (int64_t c = 0; c < width; c += 2) {
        to[c * stride] = from[c] * turns[c] - from[c + 1] * turns[c + 1];
        to[(c + 1) * stride] = from[c] * turns[c + 1] + from[c + 1] * turns[c];
    }
}

static TARGET void store_task(const void *argument, int64_t kv_head, int thread) {
    const Operation *job = argument;
    const Paged *paged = &job->paged;
    const int64_t width = paged->head_width;
    for (int64_t row = 0; row < job->rows; row++) {
        const Place place = paged->places[row];
        const int64_t gap = place.position < place.prefix ? 0 : -place.prefix & (PAGE - 1);
        const int64_t at = place.position + gap;
        const float *key = head_of(job, row, paged->heads + kv_head);
        float *page = page_of(paged, place, kv_head, at / PAGE);
        turn(paged, place, key, page + at % PAGE, PAGE);
        memcpy(page + (PAGE + at % PAGE) * width, key + paged->kv_heads * width,
               sizeof(float) * width);
    }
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

/* One panel of a head's output. Four interleaved sums again hide the latency. Lanes past the
 * head's width read on into the cache, and are dropped.
 */
INLINE void mix_values(const Paged *paged, Place place, int64_t kv_head, int64_t column,
                       const float *weights, float *to) {
    const int64_t width = paged->head_width;
    vec sums[4][2] = {0};
    for (int64_t first = 0, page = 0, count; first < place.seen; first += count) {
        count = seen_from(place, first);
        const float *values = page_of(paged, place, kv_head, page++) + PAGE * width + column;
        for (int64_t token = 0; token < count; token += 4)
            UNROLLED for (int n = 0; n < 4; n++) {
                if (token + n >= count) break;
                UNROLLED for (int v = 0; v < 2; v++)
                    sums[n][v] = FMA(splat(weights[first + token + n]),
                                     load(values + (token + n) * width + v * LANES), sums[n][v]);
            }
    }
    for (int v = 0; v < 2; v++)
        store_some(to + v * LANES, (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]),
                   width - column - v * LANES);
}

/* A task takes one head through every row, so a prefix that they share is read from memory once. */
static TARGET void head_task(const void *argument, int64_t head, int thread) {
    const Operation *job = argument;
    const Paged *paged = &job->paged;
    const int64_t width = paged->head_width, kv_head = head / (paged->heads / paged->kv_heads);
    float query[width], scores[paged->table_stride * PAGE];
    for (int64_t row = 0; row < job->rows; row++) {
        const Place place = paged->places[row];
        float *mixed = job->y + (row * paged->heads + head) * width;
        turn(paged, place, head_of(job, row, head), query, 1);
        for (int64_t first = 0, page = 0; first < place.seen; first += seen_from(place, first))
            score_page(query, width, page_of(paged, place, kv_head, page++), scores + first);
        softmax(scores, place.seen);
        for (int64_t column = 0; column < width; column += PANEL)
            mix_values(paged, place, kv_head, column, scores, mixed + column);
    }
}
