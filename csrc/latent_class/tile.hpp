// What the components share. Patients go in tiles that fit the fastest cache, a component at a time, so that long
// chains of arithmetic overlap.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "check.hpp"
#include "tape.hpp"
#include "vector/doubles.hpp"

namespace phenomix::latent_class {

using namespace doubles;
using doubles::clamp, doubles::exp, doubles::log, doubles::sqrt;  // The tape's functions would hide these.

constexpr int kVectors = 16, kRows = kVectors * kLanes;
// Log-odds stop here, so that eight logistic normalisers multiply without overflow.
constexpr double kLimit = 40;

struct alignas(64) Column {
  Vector vectors[kVectors];

  Column() {}
  Vector& operator[](int i) { return vectors[i]; }
  const Vector& operator[](int i) const { return vectors[i]; }
  double get(int row) const { return vectors[row / kLanes][row % kLanes]; }
  void add(int row, double value) { vectors[row / kLanes][row % kLanes] += value; }
};

// A column of the table as tiles, padded with zeros.
inline std::vector<Column> tiled(std::span<const double> values, auto convert) {
  std::vector<Column> tiles((values.size() + kRows - 1) / kRows);
  for (std::size_t row = 0; row < tiles.size() * kRows; ++row) {
    tiles[row / kRows][row % kRows / kLanes][row % kLanes] = row < values.size() ? convert(values[row]) : 0;
  }
  return tiles;
}

inline std::vector<Column> tiled(std::span<const double> values) {
  return tiled(values, [](double value) { return std::isnan(value) ? 0 : value; });
}

inline std::vector<Column> tiled_presence(std::span<const double> values) {
  return tiled(values, [](double value) { return std::isnan(value) ? 0.0 : 1.0; });
}

struct Tile {
  std::size_t index;
  int n_vectors;
  const std::vector<std::vector<Column>>& covariates;

  void each(auto step) const {
    for (int i = 0; i < n_vectors; ++i) step(i);
  }

  double add_up(auto term) const {
    Vector total{};
    each([&](int i) { total += term(i); });
    return sum(total);
  }

  void fill(Column& column, double value) const {
    each([&](int i) { column[i] = Vector{} + value; });
  }

  // Adds x.b to `t`.
  void predict(const std::vector<int>& columns, std::span<const Scalar> effects, Column& t) const {
    for (std::size_t c = 0; c < columns.size(); ++c) {
      each([&, &x = covariates[columns[c]][index], effect = effects[c].value](int i) { t[i] += effect * x[i]; });
    }
  }

  // The reverse: passes the derivative in each patient's `t` on to b.
  void project(const std::vector<int>& columns, std::span<const Scalar> effects, const Column& slope,
               Tape& tape) const {
    for (std::size_t c = 0; c < columns.size(); ++c) {
      tape.adjoint(effects[c]) += add_up([&, &x = covariates[columns[c]][index]](int i) { return slope[i] * x[i]; });
    }
  }
};

// A state is a class and a quadrature node of the random effect: state = class * nodes + node.
struct States {
  int n_classes;
  std::vector<double> nodes, weights;

  int n_nodes() const { return static_cast<int>(nodes.size()); }
  int size() const { return n_classes * n_nodes(); }
};

// A tile's likelihood in state s is exp(shared + log[s]) / divisor[s]. Multiplying divisors saves their logarithms.
struct Evidence {
  Column shared;
  std::vector<Column> log, divisor;
  int n_divisors = 0;

  void make_room(const Tile& tile) {
    if (++n_divisors % 8 != 0) return;
    for (std::size_t s = 0; s < log.size(); ++s) {
      tile.each([&](int i) { log[s][i] -= latent_class::log(divisor[s][i]), divisor[s][i] = Vector{} + 1; });
    }
  }
};

// For each state, each patient's weight times their posterior probability of it.
using Masses = std::vector<Column>;

// One column of the model, as Python describes it.
struct Part {
  std::string kind;
  int n_levels;
  std::map<std::string, std::vector<int>> blocks;  // The places of its parameters, class after class.
  std::vector<int> covariates, parents;
  // Of a biomarker: if 1 or -1, the side on which disease lies; its evidence is then made monotone, for scoring.
  int direction;
  double origin;  // Of a biomarker's Box-Cox transformation.
};

// A named block of parameters, and their values at the point being evaluated.
class Block {
 public:
  Block(const Part& part, const std::string& name, std::size_t size, bool optional = false) {
    if (const auto found = part.blocks.find(name); found != part.blocks.end()) slots_ = found->second;
    require(slots_.size() == size || (optional && slots_.empty()), "a block of parameters has the wrong size");
    values_.resize(slots_.size());
  }

  void read(std::span<const Scalar> theta) {
    for (std::size_t i = 0; i < slots_.size(); ++i) values_[i] = theta[slots_[i]];
  }

  explicit operator bool() const { return !slots_.empty(); }
  Scalar operator[](std::size_t i) const { return values_.empty() ? Scalar() : values_[i]; }  // Zero if absent.
  std::span<const Scalar> values() const { return values_; }

 private:
  std::vector<int> slots_;
  std::vector<Scalar> values_;
};

inline void read(std::span<const Scalar> theta, auto&... blocks) { (blocks.read(theta), ...); }

}  // namespace phenomix::latent_class
