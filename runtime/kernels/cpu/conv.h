/* The fused convolution, by whichever method the job's weights were packed for. */
#include "tile.h"
#include "fetch.h"
#include "sink.h"
#include "direct.h"
#include "paired.h"
#include "column.h"

static TARGET int convolve(const Conv *job, int threads) {
    if (job->stop <= job->start) return 0;
    if (job->method == METHOD_PAIRED) return convolve_in_pairs(job, threads);
    if (job->method == METHOD_COLUMN) convolve_to_column(job, threads);
    else convolve_directly(job, threads);
    return 0;
}
