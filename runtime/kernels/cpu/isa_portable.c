/* The kernels in the compiler's own four-lane vectors: NEON on Arm, SSE2 on an old x86. */
#include "kernel.h"

#define LANES 4
#define TARGET
typedef float vec __attribute__((vector_size(4 * LANES)));

#if defined(__aarch64__)
#include <arm_neon.h>
#define TILE_ROWS 12
#define FMA(a, b, c) ((vec)vfmaq_f32((float32x4_t)(c), (float32x4_t)(a), (float32x4_t)(b)))
#define WIDEN_HALVES(v) ((vec)vcvt_f32_f16((float16x4_t)(v)))
#else
#define TILE_ROWS 6
#define FMA(a, b, c) ((a) * (b) + (c))
#endif

typedef int32_t mask __attribute__((vector_size(4 * LANES)));

static inline vec choose(mask first, vec a, vec b) {
    return (vec)((first & (mask)a) | (~first & (mask)b));
}
#define MIN(a, b) choose((a) < (b), a, b)
#define MAX(a, b) choose((a) > (b), a, b)

#include "vector.h"
#include "conv.h"
#include "sentence.h"
#include "whole.h"
#include "rowwise.h"

const Isa isa_portable = {
    "portable", LANES, convolve, normalize, attend, WHOLE_KERNELS, ROWWISE_KERNELS};
