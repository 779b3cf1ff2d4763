// The patients' bags of tokens: a sparse count matrix with the sources' vocabularies side by side.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "random.hpp"

namespace phenomix {

inline constexpr std::int64_t max_record_length = 1 << 24;  // A float counts exactly up to here.
inline constexpr std::int64_t max_cohort_length = INT32_MAX;
inline constexpr int max_phenotypes = 2048;

struct Record {
  const std::int32_t* tokens;  // Distinct, ascending.
  const std::int32_t* counts;
  int n_distinct, length;

  // A stream that depends on the record alone, not on its place among others.
  Random stream(Random random) const;
};

// Borrows its arrays.
class Records {
 public:
  Records(std::span<const std::int64_t> starts, std::span<const std::int32_t> tokens,
          std::span<const std::int32_t> counts, std::span<const std::int32_t> source_sizes);

  Record operator[](int patient) const {
    const auto start = starts_[patient];
    return {tokens_.data() + start, counts_.data() + start, static_cast<int>(starts_[patient + 1] - start),
            static_cast<int>(offsets_[patient + 1] - offsets_[patient])};
  }

  // How many tokens the patients before this one hold, which is where hers start in a vector of all tokens.
  std::int64_t offset(int patient) const { return offsets_[patient]; }

  int n_patients() const { return static_cast<int>(offsets_.size()) - 1; }
  int n_tokens() const { return source_starts.back(); }
  std::int64_t n_entries() const { return std::ssize(tokens_); }
  int n_sources() const { return static_cast<int>(source_starts.size()) - 1; }

  // Sources lie between neighbouring source_starts. Blocks, runs of patients of about equal work, lie between
  // neighbouring block_starts; they are the unit of threading, and do not depend on the number of threads.
  std::vector<int> source_starts{0}, block_starts{0};
  int n_blocks() const { return static_cast<int>(block_starts.size()) - 1; }

  std::int64_t length = 0;
  int most_distinct = 0;

 private:
  std::span<const std::int64_t> starts_;
  std::span<const std::int32_t> tokens_, counts_;
  std::vector<std::int64_t> offsets_{0};
};

// An inverted index of some blocks of patients: for each token, who holds it and how often.
class InvertedIndex {
 public:
  InvertedIndex() = default;
  InvertedIndex(const Records& records, const std::vector<int>& blocks);

  // A record whose "tokens" are patients. Its length is not filled in.
  Record operator[](int token) const {
    const auto start = starts_[token];
    return {patients_.data() + start, counts_.data() + start, static_cast<int>(starts_[token + 1] - start), 0};
  }

  // Every token's patients, end to end.
  std::span<const std::int32_t> patients() const { return patients_; }

  std::int64_t length = 0;

 private:
  std::vector<std::int64_t> starts_;
  std::vector<std::int32_t> patients_, counts_;
};

}  // namespace phenomix
