// Vectors of floats and of int16 pairs, in AVX-512 or AVX2, and the sums built from them.
#pragma once
#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <vector>

#if defined(__AVX512BW__) && defined(__AVX512DQ__)
#define INTRINSIC(name) _mm512_##name
constexpr int LANES = 16, VECTORS = 4;
using Register = __m512i;
#elif defined(__AVX2__) && defined(__FMA__)
#define INTRINSIC(name) _mm256_##name
constexpr int LANES = 8, VECTORS = 2;
using Register = __m256i;
#else
#error "These kernels need AVX2 or AVX-512."
#endif
constexpr int ROWS = 6;  // ROWS x VECTORS sums stay in registers

using Pair = int32_t;  // two int16
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * LANES), aligned(2), may_alias));

#define AT(Vector, pointer) (*(Vector*)(pointer))

inline int64_t round_up(int64_t size, int64_t step) { return (size + step - 1) / step * step; }
inline Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }
inline Floats to_floats(Floats x) { return x; }
inline Ints vector_at(const Pair* x) { return AT(Ints, x); }
inline Floats vector_at(const float* x) { return AT(Floats, x); }
inline Ints broadcast(Pair x) { return Ints{} + x; }
inline Floats broadcast(float x) { return INTRINSIC(set1_ps)(x); }
inline Floats larger(Floats a, Floats b) { return INTRINSIC(max_ps)(a, b); }

inline Pair pair_of(float low, float high) {
  return (int(std::rint(low)) & 0xFFFF) | (int(std::rint(high)) * 0x10000);
}

// Only for values of 0 or more.
inline Ints pairs_of(Floats low, Floats high) {
  return (Ints)INTRINSIC(cvtps_epi32)(low) | ((Ints)INTRINSIC(cvtps_epi32)(high) << 16);
}

// 2^x to a relative 1e-4 or, if EXACT, to a float's precision.
template <bool EXACT = false>
inline Floats power_of_two(Floats x) {
#ifdef __AVX512DQ__
  Floats fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF);
#else
  x = larger(x, Floats{} - 120);
  Floats whole = _mm256_floor_ps(x), fraction = x - whole;
#endif
  Floats f = fraction, y = 0.99992522f + f * (0.69583354f + f * (0.22606716f + f * 0.07802452f));
  if (EXACT)
    y = 0.99999994f + f * (0.69315308f + f * (0.24015361f + f * (0.05582631f +
                      f * (0.00898934f + f * 0.00187758f))));
#ifdef __AVX512DQ__
  return _mm512_scalef_ps(y, x);
#else
  return (Floats)((Ints)y + ((Ints)_mm256_cvtps_epi32(whole) << 23));
#endif
}

// The first `count` floats at `from`, and zeros after them.
inline Floats load(const float* from, int64_t count) {
#ifdef __AVX512DQ__
  return _mm512_maskz_loadu_ps(_bzhi_u32(-1, std::clamp<int64_t>(count, 0, LANES)), from);
#else
  return _mm256_maskload_ps(from, (Register)(Ints{0, 1, 2, 3, 4, 5, 6, 7} < int(count)));
#endif
}

inline void store(float* to, int64_t count, Floats values) {
#ifdef __AVX512DQ__
  _mm512_mask_storeu_ps(to, _bzhi_u32(-1, std::clamp<int64_t>(count, 0, LANES)), values);
#else
  _mm256_maskstore_ps(to, (Register)(Ints{0, 1, 2, 3, 4, 5, 6, 7} < int(count)), values);
#endif
}

inline float dot(const float* a, const float* b, int64_t d) {
  Floats sums = {};
  int64_t j = 0;
  for (; j + LANES <= d; j += LANES) sums += AT(Floats, a + j) * AT(Floats, b + j);
  sums += load(a + j, d - j) * load(b + j, d - j);
#ifdef __AVX512DQ__
  return _mm512_reduce_add_ps(sums);
#else
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
#endif
}

inline void add_scaled(float* to, float factor, const float* row, int64_t d) {
  for (int64_t j = 0; j < d; j += LANES)
    store(to + j, d - j, load(to + j, d - j) + factor * load(row + j, d - j));
}

// `to` becomes, or gains, the sum of rows[i] x factors[i x step].
inline void combine(float* to, const float* factors, int64_t step, const float* rows, int64_t count,
                    int64_t d, bool gains) {
  for (int64_t j = 0; j < d; j += 8 * LANES) {
    Floats sums[8];
    for (int v = 0; v < 8; v++) sums[v] = load(to + j + v * LANES, gains ? d - j - v * LANES : 0);
    for (int64_t i = 0; i < count; i++)
      for (int v = 0; v < 8; v++)
        sums[v] += factors[i * step] * load(rows + i * d + j + v * LANES, d - j - v * LANES);
    for (int v = 0; v < 8; v++) store(to + j + v * LANES, d - j - v * LANES, sums[v]);
  }
}

// To memory, past the cache. `to` must be aligned.
inline void stream(Pair* to, Ints pairs) {
#ifdef __AVX512DQ__
  _mm512_stream_si512((Register*)to, (Register)pairs);
#else
  _mm256_stream_si256((Register*)to, (Register)pairs);
#endif
}

// Each lane gains a.low * b.low + a.high * b.high: twice the work of a float's multiply-add.
inline void add_products(Ints& sum, Ints a, Ints b) {
#ifdef __AVX512VNNI__
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));  // GCC's intrinsic copies registers
#else
  sum += (Ints)INTRINSIC(madd_epi16)((Register)a, (Register)b);
  asm("" : "+v"(sum));  // or GCC regroups the sums, and spills them
#endif
}

inline void add_products(Floats& sum, Floats a, Floats b) {
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
}

// ROWS rows of `a` times WIDTH vectors of `b`, over `depth` steps. Calls done(row, column, sums).
// Inlined, it would compete for registers with its caller.
template <int WIDTH, typename Number, typename Done>
[[gnu::noinline]] void product(const Number* a, int64_t a_row, int64_t a_step, const Number* b,
                               int64_t b_step, int64_t depth, Done done) {
  using Vector = decltype(vector_at(b));
  Vector sums[ROWS][WIDTH] = {};
  do {
    Vector columns[WIDTH];
#pragma GCC unroll 8
    for (int v = 0; v < WIDTH; v++) columns[v] = vector_at(b + v * LANES);
#pragma GCC unroll 8
    for (int row = 0; row < ROWS; row++) {
      Vector left = broadcast(a[row * a_row]);
#pragma GCC unroll 8
      for (int v = 0; v < WIDTH; v++) add_products(sums[row][v], left, columns[v]);
    }
    a += a_step, b += b_step;
  } while (--depth);
#pragma GCC unroll 8
  for (int row = 0; row < ROWS; row++)
#pragma GCC unroll 8
    for (int v = 0; v < WIDTH; v++) done(row, v * LANES, to_floats(sums[row][v]));
}

// `product` for any number of vectors up to WIDTH.
template <int WIDTH, typename... Arguments>
inline void product_of_width(int64_t width, Arguments... arguments) {
  if constexpr (WIDTH > 1)
    if (width < WIDTH) return product_of_width<WIDTH - 1>(width, arguments...);
  product<WIDTH>(arguments...);
}

// A zeroed array whose vectors do not straddle cache lines.
template <typename T>
struct Aligned {
  std::vector<T> storage;
  T* data;
  explicit Aligned(int64_t size)
      : storage(size + 64), data((T*)round_up((intptr_t)storage.data(), 64)) {}
};
