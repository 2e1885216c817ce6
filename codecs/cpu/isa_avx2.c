/* The kernels for AVX2 with FMA: a tile fills 12 of its 16 registers. */
#include "kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LANES 8
#define TILE_ROWS 6
#define TARGET __attribute__((target("avx2,fma")))
typedef float vec __attribute__((vector_size(4 * LANES)));
#define FMA _mm256_fmadd_ps
#define MIN _mm256_min_ps
#define MAX _mm256_max_ps

#include "vector.h"
#include "conv.h"
#include "sentence.h"

const Isa isa_avx2 = {"avx2", LANES, convolve, normalize, attend};
#endif
