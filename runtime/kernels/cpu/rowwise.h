/* The operations of which a transformer's pass is made. Each row is one token. */
#include "product.h"
#include "dots.h"
#include "paged.h"

INLINE void multiply_add(const Operation *job) {
    for (int64_t row = 0; row < job->rows; row++) {
        const float *x = job->x + row * job->width;
        const float *factor = job->factor + row * job->factor_stride;
        const float *addend = job->addend + row * job->addend_stride;
        for (int64_t c = 0, left; (left = job->width - c) > 0; c += LANES) {
            const vec y = FMA(load_some(x + c, left), load_some(factor + c, left),
                              load_some(addend + c, left));
            store_some(job->y + row * job->width + c, y, left);
        }
    }
}

static TARGET void transform(const Operation *job, int threads) {
    if (!job->rows) return;
    if (job->kind == DO_PRODUCT) project(job, threads);
    else if (job->kind == DO_MULTIPLY_ADD) multiply_add(job);
    else if (job->kind == DO_STORE) parallel_for(store_task, job, job->paged.kv_heads, threads);
    else if (job->kind == DO_ATTEND) parallel_for(head_task, job, job->paged.heads, threads);
    else {
        Norm norm = {.x = job->x, .y = job->y, .gamma = job->gamma, .beta = job->beta};
        norm.rows = job->rows, norm.channels = job->width, norm.epsilon = job->epsilon;
        normalize(&norm, threads);
    }
}

#define ROWWISE_KERNELS transform, dot
