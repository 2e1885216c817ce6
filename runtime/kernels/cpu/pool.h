/* Threads and memory, for any kernel. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

/* The thread pool. The other two calls come between `pool_enter` and `pool_leave`. */
typedef void (*Task)(const void *job, int64_t index, int thread);
int pool_enter(int threads);
void pool_leave(void);
void parallel_for(Task task, const void *job, int64_t count, int threads);
/* Aligned memory that lasts until the next call, or null. */
void *pool_scratch(int64_t bytes);

static inline int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t whole_lines(int64_t bytes) { return ceil_div(bytes, 64) * 64; }

/* Memory that begins on a cache line, or null. */
#if defined(_WIN32)
static inline void *allocate_lines(int64_t bytes) { return _aligned_malloc(bytes, 64); }
static inline void free_lines(void *memory) { _aligned_free(memory); }
#else
static inline void *allocate_lines(int64_t bytes) { return aligned_alloc(64, whole_lines(bytes)); }
static inline void free_lines(void *memory) { free(memory); }
#endif
