/* A convolution over a whole segment, with the norm and the activation that come before it.
 *
 * Nothing here has to stream, so it can use Winograd's F(4, 4). A tile is four rows, and the taps
 * are taken four at a time. Since a tile and a group are equally long, group g of one tile reads
 * the transformed steps of the tile g further on, and each step is transformed once. Kernels of 3,
 * 7 and 11 taps then cost 6, 13 and 20 products a tile in place of 12, 28 and 44.
 *
 * Each product is then itself a convolution, of tiles with groups. Nested, that one is done by
 * F(2, 2) or F(2, 3), on tiles of eight rows: 7 and 11 taps cost 20 and 27 products, not 26 and 40.
 *
 * Tap by tap is the same thing with tiles of one row, groups of one tap and a single product.
 * A tile's place depends on its rows alone and no sum is ever split between threads, so neither
 * parts nor thread counts can change a bit.
 */

/* The products of a Winograd tile: + and - each of these points, and then infinity. */
#define PRODUCTS 7
static const float TILE_POINTS[3] = {1.0f, 2.0f, 0.5f};
/* Enough rows to repay fetching the weights, which are read once a block. */
#define BLOCK_ROWS 288

typedef struct {
    const WholeConv *job;
    int64_t size, products, groups; /* rows in a tile, its products, and groups of taps */
    int64_t steps;                  /* of the input, that a tile's products are made of */
    int64_t depth, panels;          /* the depth is padded to whole vectors, of floats or words */
    int64_t vectors, chunks;        /* in that depth */
    int64_t first, tiles, blocks;   /* this part's tiles, and the blocks that they are dealt into */
    int64_t shares, share_panels;   /* a block's panels are dealt into shares */
    int64_t plane, tile_sums;       /* floats between vectors of inputs, and tiles of sums */
    int64_t ring_rows;
    int64_t inputs_at, scales_at, ring_at, sums_at, bytes_a_thread;
    char *memory;
} WholeTasks;

/* With a dilation of d, every d tiles interleave to cover a run of rows. */
INLINE int64_t first_row(const WholeTasks *tasks, int64_t tile) {
    const int64_t dilation = tasks->job->dilation;
    return tile / dilation * dilation * tasks->size + tile % dilation;
}

#include "integers.h"
#include "whole_gather.h"
#include "whole_multiply.h"
#include "whole_write.h"

/* A thread takes neighbouring tasks, so it gathers a block once for all the shares that it meets. */
static TARGET void whole_task(const void *argument, int64_t index, int thread) {
    const WholeTasks *tasks = argument;
    char *own = tasks->memory + thread * tasks->bytes_a_thread;
    const Gathered inputs = {(float *)(own + tasks->inputs_at), (float *)(own + tasks->scales_at)};
    float *ring = (float *)(own + tasks->ring_at), *sums = (float *)(own + tasks->sums_at);
    const int64_t block = index / tasks->shares, strips = ceil_div(tasks->tiles, TILE_ROWS);
    const int64_t first = tasks->first + strips * block / tasks->blocks * TILE_ROWS;
    const int64_t stop =
        tasks->first + min64(strips * (block + 1) / tasks->blocks * TILE_ROWS, tasks->tiles);
    int64_t *gathered = (int64_t *)own;
    if (*gathered != block) {
        *gathered = block;
        const int64_t padded = first + ceil_div(stop - first, TILE_ROWS / 3) * (TILE_ROWS / 3);
        const int64_t reached = padded + (tasks->groups - 1) * tasks->job->dilation;
        /* No step writes a vector that is all padding. */
        if (tasks->depth - tasks->job->depth >= LANES)
            memset(ring, 0, tasks->sums_at - tasks->ring_at);
        (tasks->job->winograd ? gather_tiles : gather_steps)(tasks, first, reached, inputs, ring);
    }
    const int64_t first_panel = index % tasks->shares * tasks->share_panels;
    const int64_t stop_panel = min64(first_panel + tasks->share_panels, tasks->panels);
    multiply_block(tasks, stop - first, first_panel, stop_panel, inputs, sums);
    write_block(tasks, first, stop, first_panel, stop_panel, sums);
}

static TARGET int convolve_whole(const WholeConv *job, int threads) {
    WholeTasks tasks = {job, .size = job->nested ? 8 : job->winograd ? 4 : 1};
    tasks.products = job->winograd ? PRODUCTS * (job->nested + 1) : 1;
    tasks.groups = job->nested ? 1 : ceil_div(job->taps, tasks.size);
    tasks.steps = job->winograd ? PRODUCTS + 4 * job->nested : 1;
    const int64_t vector_depth = job->integers ? 2 * LANES : LANES;
    tasks.vectors = ceil_div(job->depth, vector_depth);
    tasks.depth = tasks.vectors * vector_depth;
    tasks.chunks = ceil_div(tasks.depth, job->chunk_depth);
    tasks.panels = ceil_div(job->columns, PANEL);
    const int64_t run = tasks.size * job->dilation;
    const int64_t all = job->rows / run * job->dilation + min64(job->rows % run, job->dilation);
    tasks.first = all * job->part / job->parts;
    tasks.tiles = all * (job->part + 1) / job->parts - tasks.first;
    if (!tasks.tiles) return 0;

    /* Tap by tap, the weights are too many for any cache, and so are worth a longer block. */
    const int64_t block_tiles = job->winograd ? BLOCK_ROWS / tasks.size : BLOCK_ROWS / 2;
    tasks.blocks = ceil_div(tasks.tiles, block_tiles);
    const int64_t most_panels = (job->winograd ? 128 : 64) / PANEL;
    const int64_t to_balance = threads > 1 ? ceil_div(4 * threads, tasks.blocks) : 1;
    tasks.share_panels = min64(ceil_div(tasks.panels, to_balance), most_panels);
    tasks.shares = ceil_div(tasks.panels, tasks.share_panels);

    const int64_t most_tiles = ceil_div(ceil_div(tasks.tiles, TILE_ROWS), tasks.blocks) * TILE_ROWS;
    const int64_t reached = most_tiles + (tasks.groups - 1) * job->dilation;
    /* An odd number of tiles keeps the planes out of each other's cache sets. */
    tasks.plane = (ceil_div(reached, ROUNDED_ROWS) * ROUNDED_ROWS + 1) * LANES;
    for (tasks.ring_rows = ROUNDED_ROWS; tasks.ring_rows < tasks.steps * job->dilation;)
        tasks.ring_rows *= 2;
    const int64_t plane_bytes = sizeof(float) * tasks.products * tasks.plane;
    tasks.inputs_at = whole_lines(sizeof(int64_t));
    tasks.scales_at = tasks.inputs_at + whole_lines(tasks.vectors * plane_bytes);
    tasks.ring_at = tasks.scales_at + whole_lines(tasks.chunks * plane_bytes / LANES);
    tasks.sums_at = tasks.ring_at + whole_lines(sizeof(float) * tasks.ring_rows * tasks.depth);
    tasks.tile_sums = (tasks.share_panels * tasks.products | 1) * PANEL;
    const int64_t sums_bytes = sizeof(float) * most_tiles * tasks.tile_sums;
    tasks.bytes_a_thread = tasks.sums_at + whole_lines(sums_bytes);
    if (!(tasks.memory = pool_scratch(threads * tasks.bytes_a_thread))) return -1;
    for (int thread = 0; thread < threads; thread++)
        *(int64_t *)(tasks.memory + thread * tasks.bytes_a_thread) = -1;
    parallel_for(whole_task, &tasks, tasks.blocks * tasks.shares, threads);
    return 0;
}
