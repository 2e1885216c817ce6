/* The kernels for AVX2 with FMA: a tile fills 12 of its 16 registers. */
#include "kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LANES 8
#define TILE_ROWS 6
#define TARGET __attribute__((target("avx2,fma,f16c")))
typedef float vec __attribute__((vector_size(4 * LANES)));
#define FMA _mm256_fmadd_ps
#define MIN _mm256_min_ps
#define MAX _mm256_max_ps
/* Left to itself, a compiler moves sums between registers, of which none is spare. */
#define ADD_PRODUCT(sum, weight, x) \
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(weight), "x"(x))
#define ADD_WORD_PRODUCTS(totals, left, right, number, from_memory)                              \
    do {                                                                                         \
        ivec x, product;                                                                         \
        __asm__("vpbroadcastd %6, %2; vpmaddwd %4, %2, %3; vpmaddwd %5, %2, %2;"                 \
                "vpaddd %3, %0, %0; vpaddd %2, %1, %1"                                           \
                : "+x"(totals[0]), "+x"(totals[1]), "=&x"(x), "=&x"(product)                     \
                : "x"(left), "x"(right), "m"(number));                                           \
    } while (0)
/* GCC would widen each half of the vector apart. */
#define WIDEN_SHORTS(v) ((ivec)_mm256_cvtepi16_epi32((__m128i)(v)))
#define WIDEN_OCTETS(v) ((ivec)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)&(v))))
#define WIDEN_HALVES(v) _mm256_cvtph_ps((__m128i)(v))

#include "vector.h"
#include "conv.h"
#include "sentence.h"
#include "whole.h"
#include "rowwise.h"

const Isa isa_avx2 = {"avx2", LANES, convolve, normalize, attend, WHOLE_KERNELS, ROWWISE_KERNELS};
#endif
