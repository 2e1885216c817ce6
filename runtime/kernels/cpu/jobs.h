/* Runs tables of jobs, and trusts their addresses. It needs nothing of Python. */
#include <string.h>

#include "kernel.h"

static const Isa *isas[4];
static int isa_count;

static void find_isas(void) {
    isa_count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vnni")) isas[isa_count++] = &isa_avx512vnni;
    if (__builtin_cpu_supports("avx512f")) isas[isa_count++] = &isa_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        isas[isa_count++] = &isa_avx2;
#endif
    isas[isa_count++] = &isa_portable;
}

/* Copies rows [first, stop) between each output and its ring, where row r is at r % capacity. */
static void copy_ring(const Conv *job, int64_t first, int64_t stop, int saving) {
    for (int n = 0; n < 2; n++) {
        if (!job->rings[n]) continue;
        for (int64_t row = first, count; row < stop; row += count) {
            count = min64(stop - row, job->capacity - row % job->capacity);
            float *held = job->outputs[n] + (row - job->origin) * job->columns;
            float *kept = job->rings[n] + row % job->capacity * job->columns;
            memcpy(saving ? kept : held, saving ? held : kept,
                   sizeof(float) * count * job->columns);
        }
    }
}

static int run_conv(const Isa *isa, const void *record, int threads) {
    const Conv *job = record;
    copy_ring(job, job->origin, job->start, 0);
    if (isa->convolve(job, threads)) return -1;
    copy_ring(job, max64(job->start, job->stop - job->capacity), job->stop, 1);
    return 0;
}

static int run_norm(const Isa *isa, const void *record, int threads) {
    isa->normalize(record, threads);
    return 0;
}

static int run_attention(const Isa *isa, const void *record, int threads) {
    return isa->attend(record, threads);
}

static int run_convolve_whole(const Isa *isa, const void *record, int threads) {
    return isa->convolve_whole(record, threads);
}

static int run_fit(const Isa *isa, const void *record, int threads) {
    return isa->fit(record, threads);
}

static int run_recur(const Isa *isa, const void *record, int threads) {
    return isa->recur(record, threads);
}

static int run_project(const Isa *isa, const void *record, int threads) {
    isa->project(record, threads);
    return 0;
}

static int run_transform(const Isa *isa, const void *record, int threads) {
    isa->transform(record, threads);
    return 0;
}

static int run_dot(const Isa *isa, const void *record, int threads) {
    isa->dot(record, threads);
    return 0;
}

typedef int (*Run)(const Isa *isa, const void *record, int threads);

/* Another thread may set `abandoned`, to have the rest of the table skipped. */
static int run_jobs(const Isa *isa, Run run, const char *table, size_t bytes, size_t size,
                    int threads, const volatile char *abandoned) {
    int failed = 0;
    threads = pool_enter(threads);
    for (size_t at = 0; at < bytes && !failed && !*abandoned; at += size)
        failed = run(isa, table + at, threads);
    pool_leave();
    return failed;
}
