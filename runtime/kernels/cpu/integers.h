/* Products in 16-bit integers, of which one instruction takes twice as many as it does of floats.
 *
 * A chunk of a row's channels is scaled to a Euclidean length under 2^15 and rounded. integers.py
 * does the same to each column of weights, with a length under 2^16. By Cauchy and Schwarz no sum
 * can then reach 2^31, whatever the input. A row's scale depends on that row alone, and the sums
 * are exact, so AVX2 and AVX-512 give the same bits.
 *
 * A 32-bit word holds two channels that are a vector apart. Buffers count words as they do floats.
 */

/* The weights of so many channels stay in the first-level cache while a block passes. */
#define MOST_CHUNK_DEPTH 128
/* The rows whose lengths are found at once. */
#define ROUNDED_ROWS 8

#ifdef ADD_WORD_PRODUCTS
#define HAS_INTEGERS 1

/* Rounding lengthens a chunk by at most half the root of its depth. */
#define ROW_LENGTH 32760.0f
/* Covers the squares that are too small for a float, and keeps a row of zeros finite. */
#define LEAST_SQUARES 1e-30f

typedef int32_t word __attribute__((may_alias));

/* Vector n of row r is at `data + r * row + n * vector`. */
typedef struct {
    float *data;
    int64_t row, vector;
} Grid;

/* Eight lanes wide on any processor, so that the squares are added in one order. */
INLINE __m256 row_lengths(const int rows, Grid from, int64_t vectors) {
    __m256 sums[ROUNDED_ROWS] = {0};
    for (int64_t n = 0; n < vectors; n++)
        UNROLLED for (int lane = 0; lane < LANES; lane += 8)
            UNROLLED for (int r = 0; r < rows; r++) {
                const __m256 x = _mm256_loadu_ps(from.data + r * from.row + n * from.vector + lane);
                sums[r] = _mm256_fmadd_ps(x, x, sums[r]);
            }
    UNROLLED for (int count = 4; count > 1; count /= 2)
        UNROLLED for (int r = 0; r < count; r++)
            sums[r] = _mm256_hadd_ps(sums[2 * r], sums[2 * r + 1]);
    return _mm256_sqrt_ps(_mm256_permute2f128_ps(sums[0], sums[1], 0x20) +
                          _mm256_permute2f128_ps(sums[0], sums[1], 0x31) + LEAST_SQUARES);
}

/* One chunk of each row. Row r's scale goes to `scales[r * spacing]`. */
INLINE void round_rows(const int rows, Grid from, int64_t channels, Grid to, float *scales,
                       int64_t spacing) {
    const __m256 lengths = row_lengths(rows, from, channels / LANES);
    const __m256 gains = ROW_LENGTH / lengths, inverses = lengths * (1 / ROW_LENGTH);
    UNROLLED for (int r = 0; r < rows; r++) scales[r * spacing] = inverses[r];
    for (; channels; channels -= 2 * LANES, from.data += 2 * from.vector, to.data += to.vector)
        UNROLLED for (int r = 0; r < rows; r++) {
            const float *x = from.data + r * from.row;
            const uvec low = (uvec)FMA(load(x), splat(gains[r]), splat(ROUNDER));
            const uvec high = (uvec)FMA(load(x + from.vector), splat(gains[r]), splat(ROUNDER));
            store(to.data + r * to.row, (vec)((low & 0xFFFF) | high << 16));
        }
}

typedef ivec Totals[TILE_ROWS][2];

/* One vector of words from each row, times its LANES lines of a panel. */
INLINE void add_words(const int rows, Totals totals, const float *weights, const float *inputs) {
    UNROLLED for (int lane = 0; lane < LANES; lane++, weights += PANEL) {
        const ivec left = (ivec)load(weights), right = (ivec)load(weights + LANES);
        UNROLLED for (int r = 0; r < rows; r++)
            ADD_WORD_PRODUCTS(totals[r], left, right, ((const word *)inputs)[r * LANES + lane],
                              r % 2);
    }
}

INLINE vec add_scaled(vec sum, ivec total, vec column_scales, vec row_scale) {
    return FMA(__builtin_convertvector(total, vec) * column_scales, row_scale, sum);
}
#else
#define HAS_INTEGERS 0
#endif
