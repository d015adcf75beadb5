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

// These match distances.go. A tile has at most SLOTS rows, in groups of PATCH, and a
// thread has the pairs of two groups.
constexpr int SLOTS = 128;
constexpr int PATCH = 4;
constexpr int CHUNK = 32;

constexpr int GROUPS = SLOTS / PATCH;
// How many chunks are summed in float32.
constexpr int RUN = 8;
// The padding puts the float4 reads of neighboring slots in different banks.
constexpr int PITCH = CHUNK + 4;
constexpr int WARPS = BLOCK / WARP;
constexpr int LOADS = SLOTS / WARPS;

static_assert(CHUNK == WARP, "a lane for each column");

// Each of rows a to a+a_count-1 against rows b to b+b_count-1 and, with a triangle, against
// the a rows before it. Results lie in that order from first on.
struct Tile {
    int64_t a, a_count, b, b_count, triangle, first;

    // The groups of a rows follow those of b rows.
    DEVICE int b_groups() const { return (int(b_count) + PATCH - 1) / PATCH; }
};

// Row r of a group is in slot r·GROUPS + group. This returns where a slot's row starts,
// or null if it has none.
DEVICE const float *row_in_slot(const Tile &tile, const float *x, const int64_t *rows, int slot) {
    const int b = slot % GROUPS * PATCH + slot / GROUPS, a = b - tile.b_groups() * PATCH;
    if (a < 0) return b < tile.b_count ? x + rows[tile.b + b] : nullptr;
    return a < tile.a_count ? x + rows[tile.a + a] : nullptr;
}

// Returns this thread's group among the a rows, and the group of the tile that it meets.
DEVICE int2 find_patch(const Tile &tile) {
    int a = 0, other = threadIdx.x;
    for (int across = tile.b_groups() + tile.triangle; other >= across; across += tile.triangle) other -= across, a++;
    return {a, other};
}

DEVICE float add_square(float sum, float difference) { return fmaf(difference, difference, sum); }

DEVICE void add_chunk(float (&sums)[PATCH][PATCH], const float *a_rows, const float *b_rows) {
#pragma unroll 2
    for (int k = 0; k < CHUNK; k += 4) {
        float4 a[PATCH];
#pragma unroll
        for (int i = 0; i < PATCH; i++) a[i] = *reinterpret_cast<const float4 *>(a_rows + i * GROUPS * PITCH + k);
#pragma unroll
        for (int j = 0; j < PATCH; j++) {
            const float4 b = *reinterpret_cast<const float4 *>(b_rows + j * GROUPS * PITCH + k);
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
    __shared__ __align__(16) float chunks[2][SLOTS * PITCH];
    __shared__ const float *starts[SLOTS];

    const Tile tile = tiles[blockIdx.x % tile_count];
    const int64_t slab = blockIdx.x / tile_count;
    const int width = int(min(slab_width, cols - slab * slab_width));
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int2 patch = find_patch(tile);
    const bool busy = patch.x * PATCH < tile.a_count;
    const int a_offset = (tile.b_groups() + patch.x) * PITCH, b_offset = patch.y * PITCH;

    if (threadIdx.x < SLOTS) starts[threadIdx.x] = row_in_slot(tile, x + slab * slab_width, rows, threadIdx.x);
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
    const int b_count = tile.b_count;
    const bool among_b = patch.y < tile.b_groups();
    const int first = among_b ? patch.y * PATCH : b_count + (patch.y - tile.b_groups()) * PATCH;
#pragma unroll
    for (int i = 0; i < PATCH * PATCH; i++) {
        const int a = patch.x * PATCH + i / PATCH, other = first + i % PATCH;
        if (a < tile.a_count && other < (among_b ? b_count : b_count + a)) {
            out[a * b_count + (tile.triangle ? a * (a - 1) / 2 : 0) + other] = totals[i / PATCH][i % PATCH];
        }
    }
}
