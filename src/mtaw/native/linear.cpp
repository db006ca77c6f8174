// A linear layer with its bias and its ReLU, a cached chunk of rows at a time. General libraries
// reach a third of the processor's speed on matrices this narrow.
#include <omp.h>

#include "vectors.h"

constexpr int64_t CHUNK = 16 * ROWS;

// A matrix with zeros around it, so that `product` needs no edge cases.
struct Padded : Aligned<float> {
  int64_t rows, columns, width;
  Padded(int64_t rows, int64_t columns)
      : Aligned((rows + ROWS) * round_up(columns, LANES)), rows(rows), columns(columns),
        width(round_up(columns, LANES)) {}
  float* operator[](int64_t row) const { return data + row * width; }

  void fill(const float* from, int64_t count) {
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; j < width; j += LANES)
        AT(Floats, (*this)[i] + j) = load(from + i * columns + j, i < count ? columns - j : 0);
  }
};

static void corner(int64_t vectors, const float* a, int64_t a_row, int64_t a_step, const float* b,
                   int64_t b_step, int64_t depth, Floats (*sums)[VECTORS]) {
  product_of_width<VECTORS>(vectors, a, a_row, a_step, b, b_step, depth,
                            [=](int row, int j, Floats sum) { sums[row][j / LANES] = sum; });
}

// Calls done(row, column, sums) for the first `rows` rows of a times b. `a` may be transposed.
template <typename Done>
void multiply(int64_t rows, const float* a, int64_t a_row, int64_t a_step, const Padded& b, Done done) {
  for (int64_t j = 0; j < b.width; j += LANES * VECTORS)
    for (int64_t i = 0; i < rows; i += ROWS) {
      Floats sums[ROWS][VECTORS];
      int64_t vectors = std::min<int64_t>(VECTORS, (b.width - j) / LANES);
      corner(vectors, a + i * a_row, a_row, a_step, b[0] + j, b.width, b.rows, sums);
      for (int row = 0; row < ROWS && i + row < rows; row++)
        for (int v = 0; v < vectors; v++) done(i + row, j + v * LANES, sums[row][v]);
    }
}

// `weights` are [inputs, outputs]: transposed from PyTorch's.
extern "C" void linear(int64_t threads, int64_t count, int64_t inputs, int64_t outputs, int64_t relu,
                       const float* values, const float* weights, const float* bias, float* result) {
  Padded w(inputs, outputs), b(1, outputs);
  w.fill(weights, inputs), b.fill(bias, 1);
#pragma omp parallel num_threads(threads)
  {
    Padded x(CHUNK, inputs);
#pragma omp for
    for (int64_t first = 0; first < count; first += CHUNK) {
      int64_t rows = std::min(CHUNK, count - first);
      x.fill(values + first * inputs, rows);
      multiply(rows, x[0], x.width, 1, w, [=, b = b[0]](int64_t i, int64_t j, Floats sums) {
        sums += AT(Floats, b + j);
        store(result + (first + i) * outputs + j, outputs - j, relu ? larger(Floats{}, sums) : sums);
      });
    }
  }
}

// `weights` are [outputs, inputs]. Each thread adds to its own part of `to_weights`, [threads,
// outputs, inputs], and of `to_bias`, [threads, outputs].
extern "C" void linear_backward(int64_t threads, int64_t count, int64_t inputs, int64_t outputs,
                                int64_t relu, const float* values, const float* weights,
                                const float* result, const float* gradient, float* to_values,
                                float* to_weights, float* to_bias) {
  Padded w(outputs, inputs);
  w.fill(weights, outputs);
#pragma omp parallel num_threads(threads)
  {
    Padded x(CHUNK, inputs), g(CHUNK, outputs);
    float* own_weights = to_weights + omp_get_thread_num() * outputs * inputs;
    float* own_bias = to_bias + omp_get_thread_num() * outputs;
#pragma omp for
    for (int64_t first = 0; first < count; first += CHUNK) {
      int64_t rows = std::min(CHUNK, count - first);
      x.fill(values + first * inputs, rows), g.fill(gradient + first * outputs, rows);
      for (int64_t j = 0; j < outputs; j += LANES) {
        Floats sums = load(own_bias + j, outputs - j);
        for (int64_t i = 0; i < rows; i++) {
          Floats& passed = AT(Floats, g[i] + j);
          if (relu) passed = load(result + (first + i) * outputs + j, outputs - j) > 0 ? passed : 0;
          sums += passed;
        }
        store(own_bias + j, outputs - j, sums);
      }
      multiply(rows, g[0], g.width, 1, w, [=](int64_t i, int64_t j, Floats sums) {
        store(to_values + (first + i) * inputs + j, inputs - j, sums);
      });
      multiply(outputs, g[0], 1, g.width, x, [=](int64_t i, int64_t j, Floats sums) {
        float* sum = own_weights + i * inputs + j;
        store(sum, inputs - j, load(sum, inputs - j) + sums);
      });
    }
  }
}
