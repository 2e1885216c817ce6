/* The kernels for AVX-512: a tile fills 24 of its 32 registers. */
#include "kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LANES 16
#define TILE_ROWS 12
#define TARGET __attribute__((target("avx512f,fma")))
typedef float vec __attribute__((vector_size(4 * LANES)));
#define FMA _mm512_fmadd_ps
#define MIN _mm512_min_ps
#define MAX _mm512_max_ps
/* Left to itself, a compiler moves sums between registers, and never broadcasts in the product. */
#define ADD_PRODUCT(sum, weight, x) \
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(weight), "v"(x))
#define ADD_PRODUCT_FROM_MEMORY(sum, weight, number) \
    __asm__("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(weight), "m"(number))
/* This needs VNNI, so only `isa_avx512vnni` is ever given weights in integers. */
#define ADD_WORD_PRODUCTS(totals, left, right, number, from_memory)                  \
    do {                                                                             \
        if (from_memory)                                                             \
            __asm__("vpdpwssd %4%{1to16%}, %2, %0; vpdpwssd %4%{1to16%}, %3, %1"     \
                    : "+&v"(totals[0]), "+v"(totals[1])                              \
                    : "v"(left), "v"(right), "m"(number));                           \
        else                                                                         \
            __asm__("vpdpwssd %4, %2, %0; vpdpwssd %4, %3, %1"                       \
                    : "+&v"(totals[0]), "+v"(totals[1])                              \
                    : "v"(left), "v"(right), "v"(_mm512_set1_epi32(number)));        \
    } while (0)
/* GCC would widen each half of the vector apart. */
#define WIDEN_SHORTS(v) ((ivec)_mm512_cvtepi16_epi32((__m256i)(v)))
#define WIDEN_OCTETS(v) ((ivec)_mm512_cvtepi8_epi32((__m128i)(v)))
#define WIDEN_HALVES(v) _mm512_cvtph_ps((__m256i)(v))

#include "vector.h"
#include "conv.h"
#include "sentence.h"
#include "whole.h"
#include "rowwise.h"

const Isa isa_avx512 = {
    "avx512", LANES, convolve, normalize, attend, WHOLE_KERNELS, ROWWISE_KERNELS};
const Isa isa_avx512vnni = {
    "avx512vnni", LANES, convolve, normalize, attend, WHOLE_KERNELS, ROWWISE_KERNELS};
#endif
