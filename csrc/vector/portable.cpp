// Four lanes: SSE2 on x86-64, NEON on ARM, and plain arithmetic elsewhere.
#include "prelude.hpp"

namespace phenomix {
namespace {
using Floats = float __attribute__((vector_size(16)));

unsigned at_most(Floats x, float limit) {
  const auto bits = (x <= limit) & decltype(x <= limit){1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
}

Floats gather(const float* row, const std::uint16_t* places) {
  return Floats{row[places[0]], row[places[1]], row[places[2]], row[places[3]]};
}

#include "loops.hpp"
}  // namespace

extern constexpr VectorPath portable_path = PHENOMIX_PATH("portable");
}  // namespace phenomix
