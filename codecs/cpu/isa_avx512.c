/* The kernels for AVX-512: a tile fills 24 of its 32 registers. */
#include "kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LANES 16
#define TILE_ROWS 12
#define TARGET __attribute__((target("avx512f")))
typedef float vec __attribute__((vector_size(4 * LANES)));
#define FMA _mm512_fmadd_ps
#define MIN _mm512_min_ps
#define MAX _mm512_max_ps

#include "vector.h"
#include "conv.h"
#include "sentence.h"

const Isa isa_avx512 = {"avx512", LANES, convolve, normalize, attend};
#endif
