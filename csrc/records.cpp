#include "records.hpp"

#include <algorithm>
#include <numeric>

#include "check.hpp"

namespace phenomix {

Random Record::stream(Random random) const {
  for (int i = 0; i < n_distinct; ++i) random = random.child(static_cast<std::uint64_t>(tokens[i]) << 32 | counts[i]);
  return random;
}

Records::Records(std::span<const std::int64_t> starts, std::span<const std::int32_t> tokens,
                 std::span<const std::int32_t> counts, std::span<const std::int32_t> source_sizes)
    : starts_(starts), tokens_(tokens), counts_(counts) {
  for (const int size : source_sizes) {
    require(size >= 0 && size <= (1 << 24) - n_tokens(), "a vocabulary must have from 0 to 16,777,216 tokens");
    source_starts.push_back(n_tokens() + size);
  }
  require(tokens.size() == counts.size(), "tokens and counts must be equally long");
  require(!starts.empty() && starts.size() <= INT32_MAX && starts.front() == 0 && std::ranges::is_sorted(starts) &&
              starts.back() == std::ssize(tokens),
          "starts must rise from 0 to the number of entries");

  for (std::size_t patient = 0; patient + 1 < starts.size(); ++patient) {
    std::int64_t total = 0;
    int previous = -1;
    bool sound = true;
    for (auto i = starts[patient]; i < starts[patient + 1]; previous = tokens[i++]) {
      sound = sound && tokens[i] > previous && counts[i] >= 0;
      total += counts[i];
    }
    require(sound && previous < n_tokens(), "a record needs ascending tokens of the vocabulary, and no negative count");
    require(total <= max_record_length, "a record may hold at most 16,777,216 tokens");
    offsets_.push_back(length += total);
    most_distinct = std::max(most_distinct, static_cast<int>(starts[patient + 1] - starts[patient]));
  }

  // Enough blocks to keep dozens of threads level, but none so small that handing it out costs more than doing it.
  constexpr std::int64_t patient_cost = 30, most_blocks = 1024, least_work = 1500;
  const std::int64_t block_work = std::max((length + patient_cost * n_patients()) / most_blocks, least_work);
  std::int64_t work = 0;
  for (int patient = 0; patient < n_patients(); ++patient) {
    work += (*this)[patient].length + patient_cost;
    if (work < block_work && patient + 1 < n_patients()) continue;
    block_starts.push_back(patient + 1);
    work = 0;
  }
}

InvertedIndex::InvertedIndex(const Records& records, const std::vector<int>& blocks) : starts_(records.n_tokens() + 1) {
  const auto for_each_entry = [&](const auto& visit) {
    for (const int block : blocks)
      for (int d = records.block_starts[block]; d < records.block_starts[block + 1]; ++d) {
        const Record record = records[d];
        for (int i = 0; i < record.n_distinct; ++i) visit(d, record.tokens[i], record.counts[i]);
      }
  };
  for_each_entry([&](int, int token, int count) {
    ++starts_[token + 1];
    length += count;
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  patients_.resize(starts_.back());
  counts_.resize(starts_.back());
  std::vector<std::int64_t> next = starts_;
  for_each_entry([&](int patient, int token, int count) {
    patients_[next[token]] = patient;
    counts_[next[token]++] = count;
  });
}

}  // namespace phenomix
