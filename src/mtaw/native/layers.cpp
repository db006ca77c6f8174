// Dropout, unit vectors and attention, each in one pass forward and one backward.
#include "vectors.h"

// Dropout's factor for one value. A hash of its place stands in for a stored mask.
static inline float dropout_factor(uint32_t place, uint32_t seed, uint32_t threshold, float kept) {
  uint32_t x = (place + seed) * 0x9E3779B1u;
  x = ((x ^ x >> 16) + seed) * 0x85EBCA6Bu;
  x = (x ^ x >> 13) * 0xC2B2AE35u;
  return x >> 16 < threshold ? 0 : kept;
}

// Its own backward pass, given the same seed. `rate` is in 65,536ths.
extern "C" void dropout(int64_t threads, int64_t size, int64_t seed, int64_t rate,
                        const float* values, float* result) {
  float kept = 65536.f / (65536 - rate);
#pragma omp parallel for simd num_threads(threads) if (parallel : size > 50000)
  for (int64_t i = 0; i < size; i++) result[i] = values[i] * dropout_factor(i, seed, rate, kept);
}

static inline float inverse_length(const float* row, int64_t d) {
  return 1 / std::max(std::sqrt(dot(row, row, d)), 1e-12f);
}

// Each row, scaled to length 1 and then dropped out.
extern "C" void unit_rows(int64_t threads, int64_t count, int64_t d, int64_t seed, int64_t rate,
                          const float* rows, float* result) {
  float kept = 65536.f / (65536 - rate);
#pragma omp parallel for num_threads(threads)
  for (int64_t start = 0; start < count * d; start += d) {
    float scale = kept * inverse_length(rows + start, d);
#pragma omp simd
    for (int64_t i = start; i < start + d; i++)
      result[i] = rows[i] * dropout_factor(i, seed, rate, scale);
  }
}

extern "C" void unit_rows_backward(int64_t threads, int64_t count, int64_t d, int64_t seed,
                                   int64_t rate, const float* rows, const float* gradient,
                                   float* result) {
  float kept = 65536.f / (65536 - rate);
#pragma omp parallel for num_threads(threads)
  for (int64_t start = 0; start < count * d; start += d) {
    float inverse = inverse_length(rows + start, d);
#pragma omp simd
    for (int64_t i = start; i < start + d; i++)
      result[i] = gradient[i] * dropout_factor(i, seed, rate, kept * inverse);
    float along = dot(result + start, rows + start, d) * inverse * inverse;
    add_scaled(result + start, -along, rows + start, d);
  }
}

// Eq. 2 on B packed prefixes. Each has a query for each click, which sees the states up to its
// own, or else one query, which sees them all. `weights` has `longest` places for each query.
extern "C" void attention(int64_t threads, int64_t B, int64_t longest, int64_t d, int64_t each,
                          const int64_t* starts, const float* queries, const float* states,
                          float* weights, float* result) {
  float scale = M_LOG2E / std::sqrt(d);
#pragma omp parallel num_threads(threads)
  {
    std::vector<float> logits(round_up(longest, LANES));
#pragma omp for
    for (int64_t b = 0; b < B; b++) {
      const float* own = states + starts[b] * d;
      int64_t length = starts[b + 1] - starts[b], q = each ? starts[b] : b;
      for (int64_t seen = each ? 1 : length; seen <= length; seen++, q++) {
        float peak = -INFINITY, total = 0, *mix = weights + q * longest;
        for (int64_t t = 0; t < seen; t++)
          peak = std::max(peak, logits[t] = dot(queries + q * d, own + t * d, d) * scale);
        for (int64_t t = 0; t < seen; t += LANES)
          AT(Floats, &logits[t]) =
              power_of_two<true>(larger(load(&logits[t], seen - t) - peak, Floats{} - 60));
        for (int64_t t = 0; t < seen; t++) total += logits[t];
        for (int64_t t = 0; t < seen; t++) mix[t] = logits[t] / total;
        combine(result + q * d, mix, 1, own, seen, d, false);
      }
    }
  }
}

extern "C" void attention_backward(int64_t threads, int64_t B, int64_t longest, int64_t d,
                                   int64_t each, const int64_t* starts, const float* queries,
                                   const float* states, const float* weights, const float* gradient,
                                   float* to_queries, float* to_states) {
  float scale = 1 / std::sqrt(d);
#pragma omp parallel num_threads(threads)
  {
    std::vector<float> to_logits(longest * longest);
#pragma omp for
    for (int64_t b = 0; b < B; b++) {
      const float* own = states + starts[b] * d;
      int64_t length = starts[b + 1] - starts[b], first = each ? starts[b] : b;
      for (int64_t seen = each ? 1 : length, q = first; seen <= length; seen++, q++) {
        const float* mix = weights + q * longest;
        float *row = &to_logits[(q - first) * longest], mean = 0;
        for (int64_t t = 0; t < seen; t++)
          mean += mix[t] * (row[t] = dot(gradient + q * d, own + t * d, d));
        for (int64_t t = 0; t < seen; t++) row[t] = mix[t] * (row[t] - mean) * scale;
        combine(to_queries + q * d, row, 1, own, seen, d, false);
      }
      for (int64_t t = 0; t < length; t++) {  // a state is a value, and a key
        int64_t q = each ? first + t : first, seers = each ? length - t : 1;
        float* to_state = to_states + (starts[b] + t) * d;
        combine(to_state, weights + q * longest + t, longest, gradient + q * d, seers, d, false);
        combine(to_state, &to_logits[(q - first) * longest + t], longest, queries + q * d, seers, d,
                true);
      }
    }
  }
}
