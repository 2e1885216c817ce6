/* The layers of a network that reads a whole segment at once: convolutions, norms and LSTMs. */
#include <math.h>
#include <stdlib.h>

#include "whole_conv.h"

/* Rows are summed so many at a time and then those sums in order, whoever made them. */
#define FIT_ROWS 256
#define FIT_EPSILON 1e-5

typedef struct {
    const Fit *job;
    double *sums; /* [task][values, squares][channel] */
} FitTasks;

/* In doubles, since the variance is a difference of these two sums. */
static TARGET void fit_task(const void *argument, int64_t index, int thread) {
    const FitTasks *tasks = argument;
    const Fit job = *tasks->job;
    double *restrict values = tasks->sums + 2 * index * job.channels;
    double *restrict squares = values + job.channels;
    memset(values, 0, 2 * sizeof(double) * job.channels);
    for (int64_t row = index * FIT_ROWS; row < min64((index + 1) * FIT_ROWS, job.rows); row++) {
        const float *restrict x = job.x + row * job.stride;
        for (int64_t c = 0; c < job.channels; c += 16) __builtin_prefetch(x + 8 * job.stride + c);
        for (int64_t c = 0; c < job.channels; c++) {
            values[c] += x[c];
            squares[c] += (double)x[c] * x[c];
        }
    }
}

static TARGET int fit(const Fit *job, int threads) {
    const int64_t count = ceil_div(job->rows, FIT_ROWS), channels = job->channels;
    const FitTasks tasks = {job, malloc(2 * sizeof(double) * count * channels)};
    if (!tasks.sums) return -1;
    parallel_for(fit_task, &tasks, count, threads);
    for (int64_t n = 1; n < count; n++)
        for (int64_t c = 0; c < 2 * channels; c++) tasks.sums[c] += tasks.sums[2 * n * channels + c];
    for (int64_t c = 0; c < channels; c++) {
        const double mean = tasks.sums[c] / job->rows;
        const double variance = fmax(tasks.sums[channels + c] / job->rows - mean * mean, 0.0);
        const float gain = (float)(job->wanted[c] / sqrt(variance + FIT_EPSILON));
        job->affine[c] = gain;
        job->affine[channels + c] = (float)(job->wanted[channels + c] - mean * gain);
    }
    free(tasks.sums);
    return 0;
}

/* One vector of an LSTM's outputs, for one step. `before` is null at the first. */
INLINE vec step_cells(int64_t width, const float *weights, const float *before, const float *gates,
                      float *cells) {
    vec even[4], odd[4] = {0};
    UNROLLED for (int gate = 0; gate < 4; gate++) even[gate] = load(gates + gate * width);
    for (int64_t c = 0; before && c < width; c += 2, weights += 8 * LANES)
        UNROLLED for (int gate = 0; gate < 4; gate++) {
            even[gate] = FMA(splat(before[c]), load(weights + gate * LANES), even[gate]);
            odd[gate] = FMA(splat(before[c + 1]), load(weights + (4 + gate) * LANES), odd[gate]);
        }
    vec cell = sigmoid(even[0] + odd[0]) * hyperbolic_tangent(even[2] + odd[2]);
    if (before) cell = FMA(sigmoid(even[1] + odd[1]), load(cells), cell);
    store(cells, cell);
    return sigmoid(even[3] + odd[3]) * hyperbolic_tangent(cell);
}

static TARGET void recur_task(const void *argument, int64_t direction, int thread) {
    const Recurrence *job = argument;
    const int64_t width = job->width, onward = direction ? -2 * width : 2 * width;
    for (int64_t step = job->first; step < job->stop; step++) {
        const int64_t slot = 2 * (direction ? job->rows - 1 - step : step) + direction;
        float *y = job->y + slot * width;
        for (int64_t n = 0; n < width; n += LANES) {
            /* To and fro, so that a step starts on the weights that are still in the cache. */
            const int64_t at = step % 2 ? width - LANES - n : n, cell = direction * width + at;
            store(y + at, step_cells(width, job->weights + 4 * width * cell, step ? y - onward : 0,
                                     job->gates + 4 * slot * width + at, job->cells + cell));
        }
    }
}

static TARGET int recur(const Recurrence *job, int threads) {
    parallel_for(recur_task, job, 2, threads);
    return 0;
}

#define WHOLE_KERNELS convolve_whole, fit, recur
