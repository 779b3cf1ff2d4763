// A matrix with a column a phenotype. Rows are padded with zeros to whole groups of lanes, and aligned to them.
#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace phenomix {

// Every vector path sums in these 16 lanes, whatever its registers hold, so all paths round alike.
inline constexpr int lanes = 16;

constexpr int padded(int n) { return (n + lanes - 1) / lanes * lanes; }

template <class T>
struct CacheAligned {
  using value_type = T;
  // Rows of a large table are read in no order, so small pages would cost a miss in the TLB for each.
  static constexpr std::size_t huge_page = 2 << 20;
  static bool is_large(std::size_t n) { return n * sizeof(T) >= huge_page; }
  static std::align_val_t alignment(std::size_t n) { return std::align_val_t{is_large(n) ? huge_page : 64}; }

  CacheAligned() = default;
  template <class U>
  CacheAligned(const CacheAligned<U>&) {}
  T* allocate(std::size_t n) {
    void* const memory = ::operator new(n * sizeof(T), alignment(n));
#ifdef MADV_HUGEPAGE
    if (is_large(n)) madvise(memory, n * sizeof(T), MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t n) { ::operator delete(memory, alignment(n)); }
  bool operator==(const CacheAligned&) const = default;
};

template <class T>
class Table {
 public:
  Table() = default;
  Table(int n_rows, int n_columns)
      : n_rows_(n_rows), n_columns_(n_columns), stride_(padded(n_columns)), cells_(n_rows * stride_) {}

  int n_rows() const { return n_rows_; }
  int n_columns() const { return n_columns_; }
  int stride() const { return static_cast<int>(stride_); }
  bool has_shape(int n_rows, int n_columns) const { return n_rows_ == n_rows && n_columns_ == n_columns; }

  T* operator[](int row) { return cells_.data() + row * stride_; }
  const T* operator[](int row) const { return cells_.data() + row * stride_; }

  // Padding included.
  std::span<T> cells() { return cells_; }
  std::span<const T> cells() const { return cells_; }

  // False for NaN.
  bool within(T low, T high) const {
    bool inside = true;
    for (int row = 0; row < n_rows_; ++row)
      for (const T cell : std::span((*this)[row], n_columns_)) inside &= (cell >= low) & (cell <= high);
    return inside;
  }

 private:
  int n_rows_ = 0, n_columns_ = 0;
  std::size_t stride_ = 0;
  std::vector<T, CacheAligned<T>> cells_;
};

}  // namespace phenomix
