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
/* Left to itself, a compiler moves sums between registers, and never broadcasts in the product. */
#define ADD_PRODUCT(sum, weight, x) \
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(weight), "v"(x))
#define ADD_PRODUCT_FROM_MEMORY(sum, weight, number) \
    __asm__("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(weight), "m"(number))
/* GCC would widen each half of the vector apart. */
#define WIDEN_SHORTS(v) ((ivec)_mm512_cvtepi16_epi32((__m256i)(v)))
#define WIDEN_OCTETS(v) ((ivec)_mm512_cvtepi8_epi32((__m128i)(v)))
#define WIDEN_HALVES(v) _mm512_cvtph_ps((__m256i)(v))

#include "vector.h"
#include "conv.h"
#include "sentence.h"
#include "whole.h"
#include "post_norm.h"

const Isa isa_avx512 = {
    "avx512", LANES, convolve, normalize, attend, WHOLE_KERNELS, POST_NORM_KERNELS};
#endif
