// Every discrete column's evidence, by looking it up. Columns are packed into groups, and a patient has one pattern in
// each group: their combination of its cells. A pattern is an earlier pattern and one more cell.
#pragma once

#include <cstdint>
#include <cstring>

#include "discrete.hpp"

namespace phenomix::latent_class {

class Patterns {
 public:
  // A column joins the last group unless that would then have more than `most` patterns.
  void absorb(int column, const std::vector<int>& cells, int n_cells, std::size_t most) {
    if (!groups_.empty() && extend(column, cells, n_cells, most)) return;
    groups_.emplace_back(cells.size(), 0), latest_ = {0, 1};
    extend(column, cells, n_cells, cells.size());
  }

  // After the last `absorb`.
  void finish(int n_states) {
    n_states_ = n_states, stride_ = n_states + n_states % 2, n_groups_ = groups_.size();
    if (groups_.empty()) return;
    require(patterns_.size() * stride_ < UINT32_MAX, "too many patterns");
    for (std::size_t first = 0, n_rows = groups_[0].size(); first < n_rows; first += kLanes) {
      for (std::size_t row = first; row < first + kLanes; ++row) {
        for (const auto& group : groups_) places_.push_back(group[std::min(row, n_rows - 1)] * stride_);
      }
      const auto block = places_.end() - kLanes * n_groups_;
      uniform_.push_back(std::equal(block + n_groups_, places_.end(), block));
    }
    groups_ = {};
  }

  void prepare(const std::vector<Discrete>& columns) {
    table_.assign(patterns_.size() * stride_, 0);
    counts_.assign(table_.size(), 0);
    for (std::size_t p = 1; p < patterns_.size(); ++p) {
      const auto [earlier, column, cell] = patterns_[p];
      const Scalar* values = columns[column].cell_values(cell, n_states_);
      for (int s = 0; s < n_states_; ++s) table_[p * stride_ + s] = table_[earlier * stride_ + s] + values[s].value;
    }
  }

  // Sets each state's log density.
  void look_up(const Tile& tile, std::vector<Column>& log) const {
    each_vector(tile, [&](int i, int s, const std::uint32_t* places, bool uniform) {
      const auto total = [&, table = &table_[s], n = n_groups_](int lane) {
        Two sum{};
        for (std::size_t g = 0; g < n; ++g) sum += load(table + places[lane * n + g]);
        return sum;
      };
      const auto write = [&](Vector first, Vector second) {
        log[s][i] = first;
        if (s + 1 < n_states_) log[s + 1][i] = second;
      };
      const Two a = total(0);
      if (uniform) return write(Vector{} + a[0], Vector{} + a[1]);
      const Two b = total(1), c = total(2), d = total(3), e = total(4), f = total(5), g = total(6), h = total(7);
      write(Vector{a[0], b[0], c[0], d[0], e[0], f[0], g[0], h[0]},
            Vector{a[1], b[1], c[1], d[1], e[1], f[1], g[1], h[1]});
    });
  }

  void count(const Tile& tile, const Masses& masses) {
    each_vector(tile, [&](int i, int s, const std::uint32_t* places, bool uniform) {
      const auto add = [&, counts = &counts_[s], n = n_groups_](int lane, Two mass) {
        for (std::size_t g = 0; g < n; ++g) {
          double* at = counts + places[lane * n + g];
          const Two sum = load(at) + mass;
          std::memcpy(at, &sum, sizeof sum);
        }
      };
      const Vector &first = masses[s][i], &second = masses[std::min(s + 1, n_states_ - 1)][i];
      if (uniform) return add(0, Two{sum(first), sum(second)});
      for (int lane = 0; lane < kLanes; ++lane) add(lane, Two{first[lane], second[lane]});
    });
  }

  // After every tile's `count`: the derivative in a log probability is the expected number of patients in its cell.
  void differentiate(const std::vector<Discrete>& columns, Tape& tape) {
    for (std::size_t p = patterns_.size() - 1; p > 0; --p) {
      const auto [earlier, column, cell] = patterns_[p];
      const Scalar* values = columns[column].cell_values(cell, n_states_);
      for (int s = 0; s < n_states_; ++s) {
        tape.adjoint(values[s]) += counts_[p * stride_ + s];
        counts_[earlier * stride_ + s] += counts_[p * stride_ + s];
      }
    }
  }

  bool empty() const { return n_groups_ == 0; }

 private:
  using Two = double __attribute__((vector_size(16)));  // Neighbouring states share a look-up.

  struct Pattern {
    std::size_t earlier;
    int column, cell;
  };

  static Two load(const double* at) { return Two{at[0], at[1]}; }

  bool extend(int column, const std::vector<int>& cells, int n_cells, std::size_t most) {
    const std::size_t first = patterns_.size();
    std::vector<std::uint32_t> successors((latest_.second - latest_.first) * n_cells), extended(cells.size());
    for (std::size_t row = 0; row < cells.size(); ++row) {
      const std::size_t earlier = groups_.back()[row];
      std::uint32_t& next = successors[(earlier - latest_.first) * n_cells + cells[row]];
      if (next == 0) {
        if (patterns_.size() - first == most) return patterns_.resize(first), false;
        next = static_cast<std::uint32_t>(patterns_.size());
        patterns_.push_back({earlier, column, cells[row]});
      }
      extended[row] = next;
    }
    groups_.back() = std::move(extended), latest_ = {first, patterns_.size()};
    return true;
  }

  void each_vector(const Tile& tile, auto visit) const {
    tile.each([&](int i) {
      const std::size_t vector = tile.index * kVectors + i;
      for (int s = 0; s < n_states_; s += 2) visit(i, s, &places_[vector * kLanes * n_groups_], uniform_[vector]);
    });
  }

  std::vector<Pattern> patterns_{Pattern{}};        // The first is empty.
  std::vector<std::vector<std::uint32_t>> groups_;  // Each row's pattern, until `finish`.
  std::pair<std::size_t, std::size_t> latest_;      // The range of the last group's full patterns.

  std::vector<std::uint32_t> places_;  // Rows by groups: where the pattern is in the tables.
  std::vector<char> uniform_;          // Sorted records mostly fill a vector with one pattern.
  std::size_t n_groups_ = 0, stride_ = 0;
  int n_states_ = 0;
  std::vector<double> table_, counts_;
};

}  // namespace phenomix::latent_class
