#ifdef __x86_64__
#include "prelude.hpp"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx2,popcnt")
#endif

namespace phenomix {
namespace {
using Floats = float __attribute__((vector_size(32)));

unsigned at_most(Floats x, float limit) {
  return _mm256_movemask_ps(_mm256_cmp_ps(x, _mm256_set1_ps(limit), _CMP_LE_OQ));
}

Floats gather(const float* row, const std::uint16_t* places) {
  return _mm256_i32gather_ps(row, _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(places))), 4);
}

#include "loops.hpp"
}  // namespace

extern constexpr VectorPath avx2_path = PHENOMIX_PATH("avx2");
}  // namespace phenomix

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
