#ifdef __x86_64__
#include "prelude.hpp"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512bw,avx512vl,popcnt,prefer-vector-width=512")
#endif

namespace phenomix {
namespace {
using Floats = float __attribute__((vector_size(64)));

unsigned at_most(Floats x, float limit) { return _mm512_cmp_ps_mask(x, _mm512_set1_ps(limit), _CMP_LE_OQ); }

Floats gather(const float* row, const std::uint16_t* places) {
  return _mm512_mask_i32gather_ps(Floats{}, 0xffff, _mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_epi16(places)),
                                  row, 4);
}

#include "loops.hpp"
}  // namespace

extern constexpr VectorPath avx512_path = PHENOMIX_PATH("avx512");
}  // namespace phenomix

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
