// `RowUpdates` in training/updates.py, in one pass over the rows.
#include "vectors.h"

// `rows` are distinct. Row u's gradients are those at order[starts[u]] to order[starts[u + 1] - 1].
extern "C" void update_rows(int64_t threads, int64_t count, int64_t d, const int64_t* rows,
                            const int64_t* starts, const int64_t* order, const float* gradients,
                            const float* square_decays, const float* average_decays,
                            float square_share, float correction, float learning_rate,
                            float epsilon, float* table, float* squares, float* averages) {
#pragma omp parallel num_threads(threads)
  {
    std::vector<float> gradient(d);
#pragma omp for
    for (int64_t u = 0; u < count; u++) {
      int64_t ahead = rows[std::min(u + 2, count - 1)] * d, at = rows[u] * d;
      for (int64_t j = 0; j < d; j += 16)
        for (const float* array : {table, squares, averages}) __builtin_prefetch(array + ahead + j);
      std::copy_n(gradients + order[starts[u]] * d, d, gradient.data());
      for (int64_t i = starts[u] + 1; i < starts[u + 1]; i++)
        add_scaled(gradient.data(), 1, gradients + order[i] * d, d);
#pragma omp simd
      for (int64_t j = 0; j < d; j++) {
        float weight = table[at + j], g = gradient[j];
        float square = squares[at + j] = squares[at + j] * square_decays[u] + square_share * g * g;
        averages[at + j] = weight + (averages[at + j] - weight) * average_decays[u];
        table[at + j] = weight - learning_rate * g / (std::sqrt(square * correction) + epsilon);
      }
    }
  }
}
