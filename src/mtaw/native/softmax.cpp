// The softmax's three matrix products in int16, with every element-wise pass fused into them.
//
// Each operand is scaled so that the two lengths along the summed axis multiply to under 2^31.
// By Cauchy-Schwarz, no int32 sum can then overflow, whatever the input.
//
// Shapes: B examples in blocks of BLOCK, N items in tiles of TILE, d dimensions. Logs are base 2.
#include <omp.h>

#include "vectors.h"

constexpr int TILE = 96, BLOCK = LANES * VECTORS;
constexpr float LONGEST = 32000;       // leaves room for rounding
constexpr float LOG_PEAK = 13.5f;      // a tile's largest exponential becomes 2^13.5
constexpr float LONGEST_COLUMN = 18000;  // x 2^13.5 x sqrt(TILE) is under 2^31
constexpr int64_t CACHED_PAIRS = 128;  // of a block of columns, which then fits the L1 cache
constexpr float NEVER = -1e30f;

// What `summarize` leaves for `spread`, in memory that the caller owns.
struct Workspace {
  int64_t examples, tiles, width;  // B, N / TILE and d, each rounded up
  Pair* exponentials;              // [N / 2, B]: of each logit, less its tile's peak
  float* peaks;                    // [tiles, B]
  Pair *by_dimension, *by_item;    // the items, as [N, d / 2] and as [N / 2, d]
  float* units;                    // [tiles]: the value of 1 in those two
  char* end;

  Workspace(char* memory, int64_t B, int64_t N, int64_t d)
      : examples(round_up(B, BLOCK)), tiles(round_up(N, TILE) / TILE), width(round_up(d, ROWS)),
        exponentials((Pair*)memory), peaks((float*)(exponentials + tiles * TILE / 2 * examples)),
        by_dimension((Pair*)(peaks + tiles * examples)),
        by_item(by_dimension + tiles * TILE * width / 2),
        units((float*)(by_item + tiles * TILE / 2 * width)), end((char*)(units + tiles)) {}
};

static float longest_column(const float* rows, int64_t count, int64_t d) {
  std::vector<float> squares(d, 1e-30f);
  for (int64_t n = 0; n < count; n++)
#pragma omp simd
    for (int64_t j = 0; j < d; j++) squares[j] += rows[n * d + j] * rows[n * d + j];
  return std::sqrt(*std::max_element(squares.begin(), squares.end()));
}

static void encode_items(const Workspace& w, int64_t tile, const float* items, int64_t N, int64_t d) {
  const float* rows = items + tile * TILE * d;
  int64_t count = std::min<int64_t>(TILE, N - tile * TILE);
  float unit = longest_column(rows, count, d) / LONGEST_COLUMN;
  for (int64_t n = 0; n < count; n++)
    unit = std::max(unit, std::sqrt(dot(rows + n * d, rows + n * d, d)) / LONGEST);
  w.units[tile] = unit;

  const int64_t width = w.width;
  typedef int16_t __attribute__((may_alias)) Code;
  Code* codes = (Code*)w.by_dimension + tile * TILE * width;
  std::fill_n(codes, TILE * width, 0);
  float scale = 1 / unit;
  for (int64_t n = 0; n < count; n++) {
    const float* row = rows + n * d;
    Code* coded = codes + n * width;
#pragma omp simd
    for (int64_t j = 0; j < d; j++) coded[j] = int(std::rint(row[j] * scale));
  }
  for (int64_t n = 0; n < TILE; n += 2) {
    Pair* pairs = w.by_item + (tile * TILE + n) / 2 * width;
#pragma omp simd
    for (int64_t j = 0; j < width; j++)
      pairs[j] = uint16_t(codes[n * width + j]) | (codes[(n + 1) * width + j] * 0x10000);
  }
}

// The running softmax of one block of examples, over the tiles seen so far.
struct alignas(64) Block {
  float peak[BLOCK], total[BLOCK], unit[BLOCK];
  int32_t target[BLOCK];
  Pair* sessions;  // [d / 2, BLOCK]
  float* weighted; // [d, BLOCK]: the items, summed by their exponentials
};

static void encode_sessions(Block& block, const float* sessions, const int64_t* targets,
                            int64_t count, int64_t d) {
  for (int b = 0; b < BLOCK; b++) {
    block.peak[b] = NEVER, block.total[b] = 0, block.unit[b] = 0, block.target[b] = -1;
    if (b >= count) continue;
    const float* row = sessions + b * d;
    float scale = LONGEST / std::sqrt(dot(row, row, d) + 1e-30f);
    block.unit[b] = float(M_LOG2E) / scale, block.target[b] = targets[b];
    for (int64_t j = 0; j < d; j += 2)
      block.sessions[j / 2 * BLOCK + b] = pair_of(row[j] * scale, j + 1 < d ? row[j + 1] * scale : 0);
  }
}

static void add_tile(const Workspace& w, int64_t tile, int64_t N, int64_t d, Block& block,
                     int64_t first_example) {
  alignas(64) float logits[TILE][BLOCK], unit[BLOCK], fade[BLOCK], gain[BLOCK];
  alignas(64) Pair exponentials[TILE / 2][BLOCK];
  for (int b = 0; b < BLOCK; b++) unit[b] = block.unit[b] * w.units[tile];
  for (int n = 0; n < TILE; n += ROWS)
    product<VECTORS>(w.by_dimension + (tile * TILE + n) * w.width / 2, w.width / 2, 1,
                     block.sessions, BLOCK, (d + 1) / 2, [&](int row, int b, Floats sums) {
                       AT(Floats, &logits[n + row][b]) = sums * AT(Floats, unit + b);
                     });
  for (int64_t n = N - tile * TILE; n < TILE; n++) std::fill_n(logits[n], BLOCK, NEVER);
  for (int b = 0; b < BLOCK; b++)
    if (uint32_t n = block.target[b] - tile * TILE; n < TILE) logits[n][b] = NEVER;

  for (int b = 0; b < BLOCK; b += LANES) {
    Floats peak = Floats{} + NEVER / 2, odd_peak = peak, total = {};
    for (int n = 0; n < TILE; n += 2) {
      peak = larger(peak, AT(Floats, &logits[n][b]));
      odd_peak = larger(odd_peak, AT(Floats, &logits[n + 1][b]));
    }
    peak = larger(peak, odd_peak) - LOG_PEAK;
    for (int n = 0; n < TILE; n += 2) {
      Floats even = power_of_two(AT(Floats, &logits[n][b]) - peak);
      Floats odd = power_of_two(AT(Floats, &logits[n + 1][b]) - peak);
      total += even + odd;
      Ints pairs = AT(Ints, &exponentials[n / 2][b]) = pairs_of(even, odd);
      stream(w.exponentials + (tile * TILE + n) / 2 * w.examples + first_example + b, pairs);
    }
    AT(Floats, w.peaks + tile * w.examples + first_example + b) = peak;

    // What is summed so far fades when the peak rises. 2^0 must be exactly 1, as it is compounded.
    Floats old = AT(Floats, block.peak + b), ones = Floats{} + 1;
    Floats lower = power_of_two(larger(peak > old ? old - peak : peak - old, Floats{} - 100));
    Floats kept = peak > old ? lower : ones, added = peak > old ? ones : lower;
    AT(Floats, block.peak + b) = larger(peak, old);
    AT(Floats, block.total + b) = AT(Floats, block.total + b) * kept + total * added;
    AT(Floats, fade + b) = kept, AT(Floats, gain + b) = added * w.units[tile];
  }

  for (int64_t j = 0; j < w.width; j += ROWS)
    product<VECTORS>(w.by_item + tile * TILE / 2 * w.width + j, 1, w.width, exponentials[0], BLOCK,
                     TILE / 2, [&](int row, int b, Floats sums) {
                       Floats& sum = AT(Floats, block.weighted + (j + row) * BLOCK + b);
                       sum = sum * AT(Floats, fade + b) + sums * AT(Floats, gain + b);
                     });
}

extern "C" int64_t workspace_bytes(int64_t, int64_t B, int64_t N, int64_t d) {
  return (intptr_t)Workspace(nullptr, B, N, d).end;
}

// For each example, over all items but its target (-1 for none): the natural log of the sum of
// exp(logit), [B], and the mean item under those weights, [B, d].
extern "C" void summarize(int64_t threads, char* memory, int64_t B, int64_t N, int64_t d,
                          const float* sessions, const float* items, const int64_t* targets,
                          float* log_totals, float* means) {
  Workspace w(memory, B, N, d);
#pragma omp parallel num_threads(threads)
  {
#pragma omp for
    for (int64_t tile = 0; tile < w.tiles; tile++) encode_items(w, tile, items, N, d);

    // Threads share out the examples, so no sum depends on how many threads there are.
    int64_t all = w.examples / BLOCK, thread = omp_get_thread_num(), team = omp_get_num_threads();
    int64_t first = all * thread / team, count = all * (thread + 1) / team - first;
    std::vector<Block> blocks(count);
    Aligned<Pair> codes(count * w.width / 2 * BLOCK);
    Aligned<float> sums(count * w.width * BLOCK);
    for (int64_t i = 0; i < count; i++) {
      int64_t b = (first + i) * BLOCK;
      blocks[i].sessions = codes.data + i * w.width / 2 * BLOCK;
      blocks[i].weighted = sums.data + i * w.width * BLOCK;
      encode_sessions(blocks[i], sessions + b * d, targets + b, B - b, d);
    }
    for (int64_t tile = 0; tile < w.tiles; tile++)
      for (int64_t i = 0; i < count; i++) add_tile(w, tile, N, d, blocks[i], (first + i) * BLOCK);
    _mm_sfence();

    for (int64_t b = first * BLOCK; b < std::min(B, (first + count) * BLOCK); b++) {
      const Block& block = blocks[b / BLOCK - first];
      float total = std::max(block.total[b % BLOCK], 1e-30f);
      log_totals[b] = (block.peak[b % BLOCK] + std::log2(total)) * float(M_LN2);
      for (int64_t j = 0; j < d; j++) means[b * d + j] = block.weighted[j * BLOCK + b % BLOCK] / total;
    }
  }
}

// Weigh a pair of items' exponentials, and encode each item's row. Returns their two units.
static std::pair<float, float> encode_rows(const Pair* exponentials, const float* weights,
                                           int64_t examples, float* scratch, Pair* rows) {
  Floats squares[2] = {};
  for (int64_t b = 0; b < examples; b += LANES) {
    Ints pairs = AT(Ints, exponentials + b);
    __builtin_prefetch(exponentials + b + examples);
    for (int item = 0; item < 2; item++) {
      Floats values = to_floats(item ? pairs >> 16 : pairs & 0xFFFF) * AT(Floats, weights + b);
      AT(Floats, scratch + item * examples + b) = values;
      squares[item] += values * values;
    }
  }
  float units[2];
  for (int item = 0; item < 2; item++, scratch += examples, rows += examples / 2 + LANES) {
    float sum = 1e-30f;
    for (int lane = 0; lane < LANES; lane++) sum += squares[item][lane];
    units[item] = std::sqrt(sum) / LONGEST;
    float scale = 1 / units[item];
    for (int64_t b = 0; b < examples; b += 2 * LANES)
      AT(Ints, rows + b / 2) =
          pairs_of(AT(Floats, scratch + b) * scale, AT(Floats, scratch + b + LANES) * scale);
  }
  return {units[0], units[1]};
}

// [N, d]: for each item, the sum over examples of exp(logit + log_weight) x direction.
extern "C" void spread(int64_t threads, char* memory, int64_t B, int64_t N, int64_t d,
                       const float* directions, const float* log_weights, float* result) {
  Workspace w(memory, B, N, d);
  int64_t width = round_up(d, LANES), depth = w.examples / 2, stride = depth + LANES;
  float scale = LONGEST / longest_column(directions, B, d);
  Aligned<Pair> columns(depth * round_up(d, BLOCK));  // [d / BLOCK, B / 2, BLOCK]
  std::vector<float> zeros(d), logs(w.examples, NEVER);
  for (int64_t b = 0; b < B; b++) logs[b] = std::max(NEVER, log_weights[b] * float(M_LOG2E));
  for (int64_t pair = 0; pair < depth; pair++) {
    int64_t b = pair / LANES * 2 * LANES + pair % LANES;  // as `encode_rows` pairs them
    const float* low = b < B ? directions + b * d : zeros.data();
    const float* high = b + LANES < B ? directions + (b + LANES) * d : zeros.data();
    for (int64_t j = 0; j < d; j += BLOCK)
#pragma omp simd
      for (int64_t k = j; k < std::min(d, j + BLOCK); k++)
        columns.data[j * depth + pair * BLOCK + k - j] = pair_of(low[k] * scale, high[k] * scale);
  }

#pragma omp parallel num_threads(threads)
  {
    Aligned<float> weights(w.examples), scratch(2 * w.examples), sums(TILE * width);
    Aligned<Pair> rows(TILE * stride);
#pragma omp for
    for (int64_t tile = 0; tile < w.tiles; tile++) {
      float top = NEVER, units[TILE];
#pragma omp simd reduction(max : top)
      for (int64_t b = 0; b < w.examples; b++)
        top = std::max(top, weights.data[b] = w.peaks[tile * w.examples + b] + logs[b]);
      for (int64_t b = 0; b < w.examples; b += LANES)  // the floor keeps out slow denormals
        AT(Floats, weights.data + b) =
            power_of_two(larger(AT(Floats, weights.data + b) - top, Floats{} - 50));
      float tile_unit = std::exp2(top) / scale;

      for (int n = 0; n < TILE; n += 2)
        std::tie(units[n], units[n + 1]) =
            encode_rows(w.exponentials + (tile * TILE + n) / 2 * w.examples, weights.data,
                        w.examples, scratch.data, rows.data + n * stride);

      std::fill_n(sums.data, TILE * width, 0);
      for (int64_t j = 0; j < width; j += BLOCK)
        for (int64_t k = 0; k < depth; k += CACHED_PAIRS)
          for (int n = 0; n < TILE; n += ROWS)
            product_of_width<VECTORS>(
                (width - j) / LANES, rows.data + n * stride + k, stride, 1,
                columns.data + j * depth + k * BLOCK, BLOCK, std::min(CACHED_PAIRS, depth - k),
                [width, first = sums.data + n * width + j](int row, int column, Floats values) {
                  AT(Floats, first + row * width + column) += values;
                });
      for (int64_t n = 0; n < std::min<int64_t>(TILE, N - tile * TILE); n++)
        for (int64_t j = 0; j < d; j += LANES)
          store(result + (tile * TILE + n) * d + j, d - j,
                AT(Floats, sums.data + n * width + j) * (units[n] * tile_unit));
    }
  }
}

// For the bfloat16 softmax, whose products PyTorch does. On the logits, [count, B]: exp in
// place, 0 at the targets, and the sums added to `totals`.
extern "C" void exp_of_rivals(int64_t threads, int64_t count, int64_t B, const int64_t* targets,
                              uint16_t* logits, float* totals) {
  for (int64_t b = 0; b < B; b++)
    if (targets[b] >= 0) logits[targets[b] * B + b] = 0xC2A0;  // exp(-80)
#pragma omp parallel num_threads(threads)
  {
    // An even and an odd example share a lane. Like the products, threads share out the items.
    int64_t whole = B / (2 * LANES) * 2 * LANES;
    Aligned<float> sums(B);
#pragma omp for nowait
    for (int64_t n = 0; n < count; n++) {
      for (int64_t b = 0; b < whole; b += 2 * LANES) {
        Ints pairs = AT(Ints, logits + n * B + b);
        Floats even = power_of_two((Floats)(pairs << 16) * float(M_LOG2E));
        Floats odd = power_of_two((Floats)(pairs & ~0xFFFF) * float(M_LOG2E));
        AT(Floats, sums.data + b) += even, AT(Floats, sums.data + b + LANES) += odd;
        AT(Ints, logits + n * B + b) = ((Ints)even + 0x8000) >> 16 | (((Ints)odd + 0x8000) & ~0xFFFF);
      }
      for (int64_t b = whole; b < B; b++) {
        union { uint32_t bits; float value; } x = {uint32_t(logits[n * B + b]) << 16};
        sums.data[b] += x.value = std::exp(x.value);
        logits[n * B + b] = (x.bits + 0x8000) >> 16;
      }
    }
#pragma omp for ordered schedule(static, 1)
    for (int thread = 0; thread < omp_get_num_threads(); thread++)
#pragma omp ordered
      for (int64_t b = 0; b < B; b++) {
        int64_t lane = b % (2 * LANES);
        totals[b] += sums.data[b < whole ? b - lane + lane / 2 + lane % 2 * LANES : b];
      }
  }
}

// The floor for the benchmark: the three products' multiply-adds, on operands that stay in cache.
extern "C" void bare_products(int64_t threads, int64_t B, int64_t N, int64_t d) {
#pragma omp parallel num_threads(threads)
  {
    Aligned<Pair> a(ROWS * d), b(BLOCK * d);
    Aligned<float> result(ROWS * BLOCK);
#pragma omp for
    for (int64_t i = 0; i < 3 * B * N / (ROWS * BLOCK); i++) {
      product<VECTORS>(a.data, d, 1, b.data, BLOCK, (d + 1) / 2, [&](int row, int b, Floats sums) {
        AT(Floats, result.data + row * BLOCK + b) = sums;
      });
      asm volatile("" : : "r"(result.data) : "memory");
    }
  }
}
