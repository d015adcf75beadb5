// Pairwise squared distances, summed directly.
//
// A block takes one tile of pairs and one slab of columns. It streams the tile's
// rows through shared memory, loading the next chunk of columns while it works
// on this one. Each thread keeps 4×4 pairs in registers, so 8 loads feed 128
// arithmetic instructions. Threads are packed onto the pairs that are needed, so
// the upper triangle and the ragged edge cost whole warps nothing.
//
// One thread sums a pair's slab, in the order of the columns. So the result does
// not depend on where the two rows are.

#include "common.cuh"

// These match distances.go.
constexpr int TILE = 64;
constexpr int CHUNK = 32;

// A thread has PATCH×PATCH pairs.
constexpr int PATCH = 4;
constexpr int PATCHES = TILE / PATCH;
// How many chunks are summed in float32.
constexpr int RUN = 8;
// The padding puts the float4 reads of neighboring slots in different banks.
constexpr int PITCH = CHUNK + 4;
constexpr int WARPS = BLOCK / WARP;
constexpr int LOADS = 2 * TILE / WARPS;

static_assert(PATCHES * PATCHES == BLOCK && CHUNK == WARP, "a thread for each patch, and a lane for each column");

// Rows a to a+a_count-1 against rows b to b+b_count-1. If a is b, only the pairs
// below the diagonal count. Results lie in row-major order from first on.
struct Tile {
    int64_t a, a_count, b, b_count, first;
};

// Row r of a patch is in slot r·PATCHES + patch, and the b rows follow the a
// rows. This returns where a slot's row starts, or null if it has none.
DEVICE const float *row_in_slot(const Tile &tile, const float *x, const int64_t *rows, int slot) {
    const int row = slot % PATCHES * PATCH + slot % TILE / PATCHES;
    if (slot < TILE) return row < tile.a_count ? x + rows[tile.a + row] : nullptr;
    return row < tile.b_count && tile.a != tile.b ? x + rows[tile.b + row] : nullptr;
}

// Returns this thread's patch of a rows and patch of b rows.
DEVICE int2 find_patch(const Tile &tile) {
    int b = threadIdx.x;
    if (tile.a != tile.b) {
        const int across = (int(tile.b_count) + PATCH - 1) / PATCH;
        return {b / across, b % across};
    }
    int a = 0;
    while (b > a) b -= ++a;
    return {a, b};
}

DEVICE float add_square(float sum, float difference) { return fmaf(difference, difference, sum); }

DEVICE void add_chunk(float (&sums)[PATCH][PATCH], const float *a_rows, const float *b_rows) {
#pragma unroll 2
    for (int k = 0; k < CHUNK; k += 4) {
        float4 a[PATCH];
#pragma unroll
        for (int i = 0; i < PATCH; i++) a[i] = *reinterpret_cast<const float4 *>(a_rows + i * PATCHES * PITCH + k);
#pragma unroll
        for (int j = 0; j < PATCH; j++) {
            const float4 b = *reinterpret_cast<const float4 *>(b_rows + j * PATCHES * PITCH + k);
#pragma unroll
            for (int i = 0; i < PATCH; i++) {
                const float half = add_square(add_square(sums[i][j], a[i].x - b.x), a[i].y - b.y);
                sums[i][j] = add_square(add_square(half, a[i].z - b.z), a[i].w - b.w);
            }
        }
    }
}

// partial has a row of `pairs` values for each slab. Tiles vary fastest over the
// grid, so that blocks which read the same columns meet in the L2 cache.
KERNEL(distance_tiles, BLOCK, double *__restrict__ partial, int64_t pairs, const float *__restrict__ x,
       const int64_t *__restrict__ rows, int64_t cols, int64_t slab_width, const Tile *__restrict__ tiles,
       unsigned tile_count) {
    __shared__ __align__(16) float chunks[2][2 * TILE * PITCH];
    __shared__ const float *starts[2 * TILE];

    const Tile tile = tiles[blockIdx.x % tile_count];
    const int64_t slab = blockIdx.x / tile_count;
    const int width = int(min(slab_width, cols - slab * slab_width));
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const bool diagonal = tile.a == tile.b;
    const int2 patch = find_patch(tile);
    const bool busy = patch.x * PATCH < tile.a_count;
    const int a_offset = patch.x * PITCH, b_offset = (diagonal ? patch.y : TILE + patch.y) * PITCH;

    if (threadIdx.x < 2 * TILE) starts[threadIdx.x] = row_in_slot(tile, x + slab * slab_width, rows, threadIdx.x);
    __syncthreads();

    float next[LOADS];
    const auto load = [&](int col) {
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const float *start = starts[i * WARPS + warp];
            next[i] = start && col < width ? __ldg(start + col) : 0.0f;
        }
    };

    double totals[PATCH][PATCH] = {};
    load(lane);
    for (int run = 0; run < width; run += RUN * CHUNK) {
        float sums[PATCH][PATCH] = {};
        for (int col = run; col < min(run + RUN * CHUNK, width); col += CHUNK) {
            // With two buffers, one barrier also keeps writes from overtaking reads.
            float *chunk = chunks[col / CHUNK % 2];
#pragma unroll
            for (int i = 0; i < LOADS; i++) chunk[(i * WARPS + warp) * PITCH + lane] = next[i];
            __syncthreads();
            load(col + CHUNK + lane);
            if (busy) add_chunk(sums, chunk + a_offset, chunk + b_offset);
        }
#pragma unroll
        for (int i = 0; i < PATCH * PATCH; i++) totals[i / PATCH][i % PATCH] += sums[i / PATCH][i % PATCH];
    }

    double *out = partial + slab * pairs + tile.first;
#pragma unroll
    for (int i = 0; i < PATCH * PATCH; i++) {
        const int a = patch.x * PATCH + i / PATCH, b = patch.y * PATCH + i % PATCH;
        if (a < tile.a_count && b < (diagonal ? a : tile.b_count)) {
            out[(diagonal ? a * (a - 1) / 2 : a * tile.b_count) + b] = totals[i / PATCH][i % PATCH];
        }
    }
}
