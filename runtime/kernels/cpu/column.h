/* The convolution down to one channel that ends a vocoder.
 *
 * A panel would be empty but for one lane, so here the lanes run along the input's channels.
 */

#define COLUMN_ROWS (64 * LANES)

/* The sums of `rows` rows, which is a constant. Each row's products are added in the same order. */
INLINE void dot_rows(const int rows, const Conv *job, int64_t row, float *totals) {
    const float *weights = job->weights;
    vec sums[LANES];
    UNROLLED for (int r = 0; r < rows; r++) sums[r] = splat(0.0f);
    for (int64_t tap = 0; tap < job->taps; tap++) {
        const float *step = step_at(job, row + job->first_tap + tap * job->dilation);
        for (int64_t channel = 0; channel < job->depth; channel += LANES, weights += LANES) {
            const int64_t count = rows > 1 ? LANES : job->depth - channel;
            const float *from = step + channel;
            UNROLLED for (int r = 0; r < rows; r++, from += job->source.stride)
                sums[r] = FMA(load_some(from, count), load(weights), sums[r]);
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) totals[r] = sum_lanes(sums[r]);
}

/* Neighbouring rows are neighbours in memory, so a vector of them is emitted like one row. */
static TARGET void column_task(const void *argument, int64_t index, int thread) {
    const Conv job = *(const Conv *)argument;
    const Sink sink = open_sink(&job, 0);
    const int64_t first = job.start + index * COLUMN_ROWS;
    for (int64_t row = first; row < min64(first + COLUMN_ROWS, job.stop); row += LANES) {
        const int64_t count = min64(job.stop - row, LANES), step = row + job.first_tap;
        const int padded = step < 0 || row + LANES + last_tap(&job) > job.source.length;
        float totals[LANES] = {0};
        if (count == LANES && job.depth % LANES == 0 && !padded) dot_rows(LANES, &job, row, totals);
        else for (int64_t n = 0; n < count; n++) dot_rows(1, &job, row + n, totals + n);
        const vec y = load(totals) + job.bias[0];
        emit_vectors(1, count, sink.activation, &sink, row, y, y);
    }
}

static TARGET void convolve_to_column(const Conv *job, int threads) {
    parallel_for(column_task, job, ceil_div(job->stop - job->start, COLUMN_ROWS), threads);
}
