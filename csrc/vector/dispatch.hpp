// For plain loops that need no intrinsics: they are compiled once for each vector path, by inlining them here.
#pragma once

#include <string_view>

namespace phenomix {

#if defined(__x86_64__)
[[gnu::target("avx512f,avx512dq"), gnu::flatten]] void with_avx512(const auto& work) { work(); }
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(const auto& work) { work(); }
#endif

// `path` is the name of a VectorPath.
void vectorised([[maybe_unused]] std::string_view path, const auto& work) {
#if defined(__x86_64__)
  if (path == "avx512") return with_avx512(work);
  if (path == "avx2") return with_avx2(work);
#endif
  work();
}

}  // namespace phenomix
