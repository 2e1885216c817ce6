/* Runs tables of jobs, and trusts their addresses. It needs nothing of Python. */
#include <string.h>

#include "kernel.h"

static const Isa *isas[4];
static int isa_count;

#if defined(__x86_64__)
#include <cpuid.h>

/* The registers that the system saves for a thread, as bits of XCR0. */
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* `__builtin_cpu_supports` would need GCC's or LLVM's own runtime library. */
static void find_x86_isas(void) {
    unsigned a, b, c, d, saved;
    __cpuid(1, a, b, c, d);
    if (!has_all(c, bit_OSXSAVE | bit_FMA | bit_F16C)) return;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (has_all(saved, SAVES_ZMM) && b & bit_AVX512F) {
        if (c & bit_AVX512VNNI) isas[isa_count++] = &isa_avx512vnni;
        isas[isa_count++] = &isa_avx512;
    }
    if (has_all(saved, SAVES_YMM) && b & bit_AVX2) isas[isa_count++] = &isa_avx2;
}
#endif

static void find_isas(void) {
    isa_count = 0;
#if defined(__x86_64__)
    find_x86_isas();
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
