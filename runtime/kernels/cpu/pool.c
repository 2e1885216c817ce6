/* A pool for bursts of loops that each last tens of microseconds.
 *
 * Every thread owns a contiguous share of a loop, so from layer to layer it keeps meeting the
 * stretch of time that is already in its cache. It then steals what is left of the other shares.
 * Nobody waits for a thread that is asleep or descheduled unless that thread holds a task.
 */
#include <stdatomic.h>

#include "pool.h"
#include "system.h"

#define MAX_THREADS 256
/* Long enough to bridge the Python between two calls, short enough to leave an idle core alone. */
#define LINGER_NANOSECONDS 200000
/* Longer than most tasks: only a thread that has lost its core is worth yielding for. */
#define PATIENCE_NANOSECONDS 300000
#define SPINS_BEFORE_YIELD 200

/* The tasks [low half, high half). One word, so that a claim is one compare-and-swap. */
typedef struct {
    _Alignas(128) _Atomic uint64_t range;
} Share;

static struct {
    Share shares[MAX_THREADS];
    _Alignas(128) _Atomic int64_t unfinished;
    _Alignas(128) _Atomic uint64_t loops;
    _Atomic int wanted; /* threads of the latest burst, the caller included */
    _Atomic int in_burst;
    Task task;
    const void *job;
    void *scratch;
    int64_t scratch_bytes;
    int started;
    uint64_t bursts;
    Lock caller, sleep;
    Condition wake;
} pool = {.caller = UNLOCKED, .sleep = UNLOCKED, .wake = NO_WAITERS};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* The owner takes from the front and thieves from the back. Returns -1 once nothing is left. */
static int64_t claim(Share *share, int own) {
    uint64_t range = atomic_load(&share->range);
    while ((uint32_t)range < (range >> 32)) {
        uint64_t rest = own ? range + 1 : range - (1ull << 32);
        if (atomic_compare_exchange_weak(&share->range, &range, rest))
            return own ? (uint32_t)range : rest >> 32;
    }
    return -1;
}

static void work(int self) {
    int threads = atomic_load(&pool.wanted);
    int64_t done = 0, index;
    if (self >= threads) return;
    for (int n = 0; n < threads; n++)
        /* The loop cannot end while a claim is open, so `task` and `job` are read after it. */
        for (; (index = claim(&pool.shares[(self + n) % threads], n == 0)) >= 0; done++)
            pool.task(pool.job, index, self);
    if (done) atomic_fetch_sub(&pool.unfinished, done);
}

static void serve_burst(int self) {
    uint64_t seen = 0;
    int64_t last_busy = nanoseconds();
    for (int spins = 1; self < atomic_load(&pool.wanted); spins++) {
        uint64_t loops = atomic_load(&pool.loops);
        if (loops != seen) {
            seen = loops;
            work(self);
            last_busy = nanoseconds();
        } else if (!atomic_load(&pool.in_burst) && nanoseconds() - last_busy > LINGER_NANOSECONDS) {
            return;
        }
        /* Between tasks is the best moment for a worker to give way to the event loop. */
        if (spins % SPINS_BEFORE_YIELD == 0) yield_core();
        relax();
    }
}

static ThreadResult worker(void *argument) {
    for (uint64_t seen = 0;;) {
        lock(&pool.sleep);
        while (pool.bursts == seen) wait_for(&pool.wake, &pool.sleep);
        seen = pool.bursts;
        unlock(&pool.sleep);
        serve_burst((int)(intptr_t)argument);
    }
    return 0;
}

/* A forked child has none of the workers, and its locks may have been copied while held. */
static void reset_after_fork(void) {
    pool.started = 0;
    for (int n = 0; n < MAX_THREADS; n++) atomic_store(&pool.shares[n].range, 0);
    pool.caller = pool.sleep = (Lock)UNLOCKED;
    pool.wake = (Condition)NO_WAITERS;
}

__attribute__((constructor)) static void watch_forks(void) { after_fork(reset_after_fork); }

/* Returns how many threads there really are. */
int pool_enter(int threads) {
    lock(&pool.caller);
    threads = (int)min64(max64(threads, 1), MAX_THREADS);
    while (pool.started + 1 < threads && start_thread(worker, (void *)(intptr_t)(pool.started + 1)))
        pool.started++;
    threads = (int)min64(threads, pool.started + 1);
    atomic_store(&pool.wanted, threads);
    atomic_store(&pool.in_burst, 1);
    if (threads > 1) {
        lock(&pool.sleep);
        pool.bursts++;
        wake_all(&pool.wake);
        unlock(&pool.sleep);
    }
    return threads;
}

void pool_leave(void) {
    atomic_store(&pool.in_burst, 0);
    unlock(&pool.caller);
}

/* It only grows, but to a size that the layers' shapes bound, not the length of any clip. */
void *pool_scratch(int64_t bytes) {
    if (bytes > pool.scratch_bytes) {
        void *larger = allocate_lines(bytes);
        if (!larger) return NULL;
        free_lines(pool.scratch);
        pool.scratch = larger;
        pool.scratch_bytes = bytes;
    }
    return pool.scratch;
}

void parallel_for(Task task, const void *job, int64_t count, int threads) {
    if (threads == 1 || count == 1) {
        for (int64_t index = 0; index < count; index++) task(job, index, 0);
        return;
    }
    pool.task = task;
    pool.job = job;
    atomic_store(&pool.unfinished, count);
    for (int n = 0; n < threads; n++) {
        uint64_t first = count * n / threads, stop = count * (n + 1) / threads;
        atomic_store(&pool.shares[n].range, stop << 32 | first);
    }
    atomic_fetch_add(&pool.loops, 1);
    work(0);
    for (int64_t since = nanoseconds(); atomic_load(&pool.unfinished); relax())
        if (nanoseconds() - since > PATIENCE_NANOSECONDS) yield_core();
}
