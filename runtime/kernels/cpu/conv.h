/* One op of a decoder, by whichever method its job was packed for. */
#include "tile.h"
#include "fetch.h"
#include "sink.h"
#include "direct.h"
#include "paired.h"
#include "column.h"
#include "rows.h"
#include "windowed.h"

static TARGET int convolve(const Conv *job, int threads) {
    if (job->stop <= job->start) return 0;
    if (job->method == METHOD_PAIRED) return convolve_in_pairs(job, threads);
    if (job->method == METHOD_ATTENTION) return attend_in_window(job, threads);
    if (job->method == METHOD_DIRECT) convolve_directly(job, threads);
    else if (job->method == METHOD_COLUMN) convolve_to_column(job, threads);
    else run_rows(job, threads);
    return 0;
}
