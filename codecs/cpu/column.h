/* The convolution down to one channel that ends a vocoder.
 *
 * A panel would be empty but for one lane, so here the lanes run along the input's channels.
 */

#define COLUMN_ROWS (64 * LANES)

INLINE float dot_row(const Conv *job, int64_t row) {
    const float *weights = job->weights;
    vec sum = splat(0.0f);
    for (int64_t tap = 0; tap < job->taps; tap++) {
        const float *step = step_at(job, row + job->first_tap + tap * job->dilation);
        for (int64_t channel = 0; channel < job->depth; channel += LANES, weights += LANES)
            sum = FMA(load_some(step + channel, job->depth - channel), load(weights), sum);
    }
    return job->bias[0] + sum_lanes(sum);
}

/* Neighbouring rows are neighbours in memory, so a vector of them is emitted like one row. */
static TARGET void column_task(const void *argument, int64_t index, int thread) {
    const Conv job = *(const Conv *)argument;
    const Sink sink = open_sink(&job, 0);
    const int64_t first = job.start + index * COLUMN_ROWS;
    for (int64_t row = first; row < min64(first + COLUMN_ROWS, job.stop); row += LANES) {
        const int64_t count = min64(job.stop - row, LANES);
        float sums[LANES] = {0};
        for (int64_t n = 0; n < count; n++) sums[n] = dot_row(&job, row + n);
        emit_vectors(1, count, &sink, row, load(sums), splat(0.0f));
    }
}

static TARGET void convolve_to_column(const Conv *job, int threads) {
    parallel_for(column_task, job, ceil_div(job->stop - job->start, COLUMN_ROWS), threads);
}
