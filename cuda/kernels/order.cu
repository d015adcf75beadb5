// Order statistics of columns. Every kernel sorts and reduces in one pass over
// the matrix, with Batcher's merge exchange (Knuth, The Art of Computer
// Programming, Algorithm 5.2.2M).
//
// Up to 128 rows, a thread sorts a whole column in registers. Above that,
// threads sort runs of 16 in registers, and the same network then goes over the
// runs, with a merge of two runs as its comparator. The runs are in shared
// memory, or in scratch if they are too many.

#include "common.cuh"

// These match order.go.
constexpr int COLUMNS_PER_BLOCK = 64;
constexpr int RUN = 16;

// The result k of a column is the mean of its sorted values bounds[2k] to
// bounds[2k+1]-1, unless dst k is null. If upper is not negative, the first range
// slides up to the median, which lies between values (n-1)/2 and upper.
#define PARAMETERS                                                                                              \
    const float *__restrict__ x, const int64_t *__restrict__ rows, int n, int64_t cols, float *__restrict__ dst0, \
        float *__restrict__ dst1, float *__restrict__ dst2, float *__restrict__ dst3,                           \
        const int64_t *__restrict__ bounds, int upper
#define ARGUMENTS x, rows, n, cols, dst0, dst1, dst2, dst3, bounds, upper

struct Job {
    const float *__restrict__ x;
    const int64_t *__restrict__ rows;
    int n;
    int64_t cols;
    float *dst0, *dst1, *dst2, *dst3;
    const int64_t *__restrict__ bounds;
    int upper;

    // NaN, and the rows past the last, count as +Inf. The list of rows is padded,
    // since loads with no condition can all be in flight at once.
    DEVICE float value(int row, int64_t col) const {
        const float v = __ldg(x + col + __ldg(rows + row));
        return row < n && !isnan(v) ? v : INFINITY;
    }

    template <class Column>
    DEVICE void store_mean(float *dst, int range, int shift, int64_t col, Column sorted) const {
        if (!dst) return;
        const int lo = int(bounds[2 * range]) + shift, hi = int(bounds[2 * range + 1]) + shift;
        double sum = 0;
#pragma unroll 4
        for (int i = lo; i < hi; i++) sum += sorted(i);
        dst[col] = float(sum / (hi - lo));
    }

    template <class Column>
    DEVICE void reduce(int64_t col, Column sorted) const {
        int shift = 0;
        if (upper >= 0) {
            const int keep = int(bounds[1]);
            const float lo = sorted((n - 1) / 2), hi = sorted(upper);
            while (shift < n - keep && sorted(shift + keep) - hi < lo - sorted(shift)) shift++;
        }
        store_mean(dst0, 0, shift, col, sorted);
        store_mean(dst1, 1, 0, col, sorted);
        store_mean(dst2, 2, 0, col, sorted);
        store_mean(dst3, 3, 0, col, sorted);
    }
};

// The largest power of two below n, and at least 1.
__host__ __device__ constexpr int top_bit(int n) {
    int top = 1;
    while (top < n - top) top *= 2;
    return top;
}

// The network from one of its steps on. With the defaults it sorts v. With P = 1
// it merges the sorted even places with the sorted odd ones. Every index is a
// constant, which keeps v in registers.
template <int N, int P = top_bit(N), int Q = top_bit(N), int R = 0, int GAP = P>
DEVICE void merge_exchange(float (&v)[N]) {
#pragma unroll
    for (int i = 0; i + GAP < N; i++) {
        if ((i & P) == R) {
            const float least = fminf(v[i], v[i + GAP]);
            v[i + GAP] = fmaxf(v[i], v[i + GAP]);
            v[i] = least;
        }
    }
    if constexpr (Q > P) {
        merge_exchange<N, P, Q / 2, P, Q - P>(v);
    } else if constexpr (P > 1) {
        merge_exchange<N, P / 2>(v);
    }
}

// The ranges are known only at run time, so the sorted values go to shared
// memory, which can be indexed. A thread reads only what it wrote.
template <int N>
DEVICE void order_in_registers(const Job &job) {
    const int64_t col = thread_index();
    if (col >= job.cols) return;
    float v[N];
#pragma unroll
    for (int i = 0; i < N; i++) v[i] = job.value(i, col);
    merge_exchange(v);
    float *sorted = dynamic_shared<float>() + threadIdx.x;
#pragma unroll
    for (int i = 0; i < N; i++) sorted[i * COLUMNS_PER_BLOCK] = v[i];
    job.reduce(col, [=](int i) { return sorted[i * COLUMNS_PER_BLOCK]; });
}

// The sizes match order.go.
#define ORDER_IN_REGISTERS(N) \
    KERNEL(order_##N, COLUMNS_PER_BLOCK, PARAMETERS) { order_in_registers<N>({ARGUMENTS}); }
ORDER_IN_REGISTERS(8)
ORDER_IN_REGISTERS(16)
ORDER_IN_REGISTERS(32)
ORDER_IN_REGISTERS(48)
ORDER_IN_REGISTERS(64)
ORDER_IN_REGISTERS(80)
ORDER_IN_REGISTERS(104)
ORDER_IN_REGISTERS(128)

// One column of a strip. The same place of all runs lies together, so that
// threads on neighboring runs and columns use different banks.
template <class Offset>
struct Runs {
    float *values;
    int count, width;

    DEVICE float &at(int run, int k) const { return values[(Offset(k) * count + run) * width]; }

    DEVICE void merge(int lower, int higher) const {
        float v[2 * RUN];
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            v[2 * k] = at(lower, k);
            v[2 * k + 1] = at(higher, k);
        }
        merge_exchange<2 * RUN, 1>(v);
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            at(lower, k) = v[k];
            at(higher, k) = v[RUN + k];
        }
    }
};

// The block sorts the `width` columns from `first` on. Each column has an equal
// share of the threads as its workers.
template <class Offset>
DEVICE void order_in_runs(const Job &job, float *strip, int width, int64_t first) {
    const int worker = threadIdx.x / width, workers = blockDim.x / width;
    const int64_t col = first + threadIdx.x % width;
    const Runs<Offset> runs = {strip + threadIdx.x % width, (job.n + RUN - 1) / RUN, width};
    const int count = col < job.cols ? runs.count : 0;

    for (int run = worker; run < count; run += workers) {
        float v[RUN];
#pragma unroll
        for (int k = 0; k < RUN; k++) v[k] = job.value(run * RUN + k, col);
        merge_exchange(v);
#pragma unroll
        for (int k = 0; k < RUN; k++) runs.at(run, k) = v[k];
    }
    __syncthreads();

    const int top = top_bit(runs.count);
    for (int p = top; p > 0; p /= 2) {
        for (int q = top, r = 0, gap = p; gap > 0; gap = q - p, q /= 2, r = p) {
            for (int pair = worker;; pair += workers) {
                // The pair's number, with r put in at bit p.
                const int run = 2 * pair - (pair & (p - 1)) + r;
                if (run + gap >= count) break;
                runs.merge(run, run + gap);
            }
            __syncthreads();
        }
    }
    if (worker == 0 && col < job.cols) job.reduce(col, [=](unsigned i) { return runs.at(i / RUN, i % RUN); });
}

KERNEL(order_shared, BLOCK, PARAMETERS, int width) {
    order_in_runs<int>({ARGUMENTS}, dynamic_shared<float>(), width, int64_t(blockIdx.x) * width);
}

// Each block has a strip of its own, and reuses it until the columns run out.
KERNEL(order_scratch, BLOCK, PARAMETERS, int width, float *strips, int64_t strip_size) {
    for (int64_t first = int64_t(blockIdx.x) * width; first < cols; first += int64_t(gridDim.x) * width) {
        order_in_runs<int64_t>({ARGUMENTS}, strips + blockIdx.x * strip_size, width, first);
        __syncthreads();
    }
}
