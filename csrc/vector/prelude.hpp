// Everything that the loops include. It comes before a path switches instruction set: an inline function compiled
// for AVX-512 could otherwise be the copy that the linker keeps for all callers.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "bits.hpp"
#include "path.hpp"
