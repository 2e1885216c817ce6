/* The two light jobs of a decoder, which never mix one row's channels by a matrix. */
#include <math.h>

/* A task of fewer numbers than this would cost less than handing it to another thread. */
#define ROW_TASK_NUMBERS 4096

INLINE int64_t rows_a_task(const Conv *job) { return ceil_div(ROW_TASK_NUMBERS, job->columns); }

INLINE float *output_at(const Conv *job, int64_t row) {
    return job->outputs[0] + (row - job->origin) * job->columns;
}

/* Writes x, less its mean if it `centres`, and returns one over the root mean square of that. */
INLINE float centre(const float *x, float *y, int64_t channels, int centres, float epsilon) {
    vec sum = splat(0.0f), squares = sum;
    for (int64_t c = 0; centres && c < channels; c += LANES) sum += load_some(x + c, channels - c);
    const float mean = sum_lanes(sum) / channels;
    for (int64_t c = 0; c < channels; c += LANES) {
        store_some(y + c, load_some(x + c, channels - c) - mean, channels - c);
        vec centred = load_some(y + c, channels - c);
        squares = FMA(centred, centred, squares);
    }
    return 1.0f / sqrtf(sum_lanes(squares) / channels + epsilon);
}

INLINE void norm_row(const Conv *job, int64_t row) {
    const int64_t channels = job->columns;
    float *y = output_at(job, row);
    const float scale =
        centre(step_at(job, row), y, channels, (int)job->centres, (float)job->epsilon);
    for (int64_t c = 0; c < channels; c += LANES)
        store_some(y + c, load_some(y + c, channels - c) * scale, channels - c);
}

INLINE void depthwise_row(const Conv *job, int64_t row) {
    const int64_t channels = job->depth;
    float *y = output_at(job, row);
    for (int64_t tap = 0; tap < job->taps; tap++) {
        const float *x = step_at(job, row + job->first_tap + tap * job->dilation);
        const float *weights = job->weights + tap * job->columns, *sums = tap ? y : job->bias;
        for (int64_t phase = 0; phase < job->columns; phase += channels)
            for (int64_t c = 0, at = phase; c < channels; c += LANES, at += LANES) {
                const int64_t count = channels - c;
                const vec sum = FMA(load_some(x + c, count), load_some(weights + at, count),
                                    load_some(sums + at, count));
                store_some(y + at, sum, count);
            }
    }
}

static TARGET void rows_task(const void *argument, int64_t index, int thread) {
    const Conv job = *(const Conv *)argument;
    const int64_t first = job.start + index * rows_a_task(&job);
    for (int64_t row = first; row < min64(first + rows_a_task(&job), job.stop); row++) {
        if (job.method == METHOD_NORM) norm_row(&job, row);
        else depthwise_row(&job, row);
    }
}

static TARGET void run_rows(const Conv *job, int threads) {
    parallel_for(rows_task, job, ceil_div(job->stop - job->start, rows_a_task(job)), threads);
}
