// Eight doubles at a time, for sums over millions of patients and for Hessians by differences, where floats will not
// do. There are no comparisons here: a compiler splits those into scalars when the processor's vectors are narrower.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace phenomix::doubles {

constexpr int kLanes = 8;
using Vector = double __attribute__((vector_size(8 * kLanes)));
using Bits = std::uint64_t __attribute__((vector_size(8 * kLanes)));

// Adding this leaves a number rounded to a whole one in the lowest bits.
constexpr double kRounder = 0x1.8p52;

inline double sum(Vector x) { return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7])); }

inline Vector abs(Vector x) { return Vector(Bits(x) & (~0ULL >> 1)); }

inline Vector if_negative(Vector test, Vector then, Vector otherwise) {
  const Bits mask = -(Bits(test) >> 63);
  return Vector((Bits(then) & mask) | (Bits(otherwise) & ~mask));
}

inline Vector min(Vector x, double most) { return if_negative(x - most, x, Vector{} + most); }
inline Vector max(Vector x, double least) { return if_negative(x - least, Vector{} + least, x); }
inline Vector max(Vector x, Vector y) { return if_negative(x - y, y, x); }
inline Vector clamp(Vector x, double limit) { return (abs(x + limit) - abs(x - limit)) * 0.5; }

inline Vector sqrt(Vector x) {
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}

// For |x| up to 700. Taylor's series about the nearest multiple of log 2, good to 13 digits.
inline Vector exp(Vector x) {
  const Vector rounded = x * std::numbers::log2e + kRounder;
  const Vector r = x - (rounded - kRounder) * std::numbers::ln2, r2 = r * r, r4 = r2 * r2;
  const Vector low = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
  const Vector middle = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
  const Vector high = (1. / 40320 + r * (1. / 362880)) + r2 * (1. / 3628800);
  return Vector(Bits(low + r4 * (middle + r4 * high)) + (Bits(rounded) << 52));
}

// For positive normal x = 2^k m, with m within a factor of root two of 1: log m = 2 atanh((m - 1) / (m + 1)).
inline Vector log(Vector x) {
  constexpr std::uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd, rounder = 0x4338000000000000;
  const Bits exponent = (Bits(x) + (one - root_half)) >> 52;
  const Vector m = Vector(Bits(x) - (exponent << 52) + one), k = Vector(exponent | rounder) - (kRounder + 1023);
  const Vector s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2;
  const Vector low = (2 + s2 * (2. / 3)) + s4 * (2. / 5 + s2 * (2. / 7));
  const Vector high = (2. / 9 + s2 * (2. / 11)) + s4 * (2. / 13 + s2 * (2. / 15));
  return k * std::numbers::ln2 + s * (low + s4 * s4 * high);
}

}  // namespace phenomix::doubles
