// Turning a mask of up to 64 cells into a list of places.
#pragma once

#include <bit>
#include <cstdint>

namespace phenomix {

// Writes `first` plus the place of each set bit, and returns how many there are. It writes in groups of eight, the
// last of them filled with rubbish, because a loop that stopped at the last bit would be mispredicted every time.
[[gnu::always_inline]] inline int list_bits(std::uint64_t bits, int first, int* places) {
  const int n = std::popcount(bits);
  do {
    for (int i = 0; i < 8; ++i, bits &= bits - 1) *places++ = first + std::countr_zero(bits | std::uint64_t{1} << 63);
  } while (bits != 0);
  return n;
}

}  // namespace phenomix
