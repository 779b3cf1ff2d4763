// A sampler's state crosses as a dict of arrays, so that Python can start it, inspect it and checkpoint it.
#include <pybind11/stl.h>

#include <array>
#include <memory>

#include "arrays.hpp"
#include "blocked.hpp"
#include "collapsed.hpp"
#include "given_phi.hpp"
#include "warm_up.hpp"

namespace phenomix::bindings {

namespace {

using namespace py::literals;
using PriorNumbers = std::array<double, 6>;

// Holds the arrays that its records borrow.
struct OwnedRecords {
  Array<std::int64_t> starts;
  Array<std::int32_t> tokens, counts;
  Records records;

  OwnedRecords(Array<std::int64_t> s, Array<std::int32_t> t, Array<std::int32_t> c, const Array<std::int32_t>& sizes)
      : starts(s), tokens(t), counts(c), records(view(starts), view(tokens), view(counts), view(sizes)) {}
};

Priors to_priors(const PriorNumbers& n) { return {n[0], n[1], {n[2], n[3]}, {n[4], n[5]}}; }

template <class T>
Array<T> entry(const py::dict& state, const char* name) {
  return state[name].cast<Array<T>>();
}

constexpr int step_fields = sizeof(hmc::StepSize) / sizeof(double);
using StepNumbers = std::array<double, step_fields>;

// Member by member: GCC 12 destroys a nested aggregate twice if a later initialiser throws.
template <class State>
State read_shared(const py::dict& state) {
  State out;
  out.activations = to_table(entry<std::uint8_t>(state, "activations"));
  out.strengths = to_vector(entry<double>(state, "strengths"));
  out.n_sweeps = state["n_sweeps"].cast<std::uint64_t>();
  return out;
}

BlockedState blocked_state(const py::dict& state) {
  auto out = read_shared<BlockedState>(state);
  out.logit_prevalences = to_vector(entry<double>(state, "logit_prevalences"));
  out.kept_counts = to_table(entry<float>(state, "kept_counts"));
  if (state.contains("patient_counts"))
    out.assignments = to_table(entry<std::int32_t>(state, "patient_counts"));
  else
    out.assignments = to_vector(entry<std::uint16_t>(state, "z"));
  if (!state.contains("steps"))
    out.steps.resize(out.strengths.size());
  else
    for (const auto& step : state["steps"].cast<std::vector<StepNumbers>>())
      out.steps.push_back(std::bit_cast<hmc::StepSize>(step));
  return out;
}

py::dict shared_state(const auto& state) {
  return py::dict("activations"_a = to_array(state.activations), "strengths"_a = to_array(state.strengths),
                  "n_sweeps"_a = state.n_sweeps);
}

template <class Sampler>
py::class_<Sampler> bind_sampler(py::module_& module, const char* name) {
  return py::class_<Sampler>(module, name)
      .def("sweep", &Sampler::sweep, "keep"_a, py::call_guard<py::gil_scoped_release>())
      .def("strengths", [](const Sampler& sampler) { return to_array(sampler.state().strengths); })
      .def("prevalences", [](const Sampler& sampler) { return to_array(sampler.prevalences()); })
      .def("kept_counts", [](const Sampler& sampler) { return to_array(sampler.state().kept_counts); });
}

void bind_samplers(py::module_& module) {
  bind_sampler<BlockedSampler>(module, "BlockedSampler")
      .def(py::init([](const OwnedRecords& owner, std::optional<PriorNumbers> priors, const Array<float>& token_prior,
                       const py::dict& state, std::uint64_t seed, int n_threads) {
             return std::make_unique<BlockedSampler>(
                 owner.records, priors ? std::optional(to_priors(*priors)) : std::nullopt, to_table(token_prior),
                 to_table(entry<float>(state, "phi")), blocked_state(state), seed, n_threads, Interrupt(check_signals));
           }),
           "records"_a, "priors"_a, "token_prior"_a, "state"_a, "seed"_a, "n_threads"_a, py::keep_alive<1, 2>())
      .def("state", [](const BlockedSampler& sampler) {
        const BlockedState& state = sampler.state();
        std::vector<StepNumbers> steps;
        for (const auto& step : state.steps) steps.push_back(std::bit_cast<StepNumbers>(step));
        py::dict out(**shared_state(state), "logit_prevalences"_a = to_array(state.logit_prevalences),
                     "phi"_a = to_array(sampler.phi().weights), "kept_counts"_a = to_array(state.kept_counts),
                     "steps"_a = steps);
        std::visit(
            [&](const auto& values) { out[state.assignments.index() ? "z" : "patient_counts"] = to_array(values); },
            state.assignments);
        return out;
      });

  bind_sampler<CollapsedSampler>(module, "CollapsedSampler")
      .def(py::init([](const OwnedRecords& owner, const PriorNumbers& priors, double token_prior, const py::dict& state,
                       std::uint64_t seed) {
             auto start = read_shared<CollapsedState>(state);
             start.kept_counts = to_table(entry<float>(state, "kept_counts"));
             start.z = to_vector(entry<std::uint16_t>(state, "z"));
             return std::make_unique<CollapsedSampler>(owner.records, to_priors(priors), token_prior, std::move(start),
                                                       seed, Interrupt(check_signals));
           }),
           "records"_a, "priors"_a, "token_prior"_a, "state"_a, "seed"_a, py::keep_alive<1, 2>())
      .def("state", [](const CollapsedSampler& sampler) {
        const CollapsedState& state = sampler.state();
        return py::dict(**shared_state(state), "kept_counts"_a = to_array(state.kept_counts),
                        "z"_a = to_array(state.z));
      });
}

void bind_warm_up(py::module_& module) {
  py::class_<WarmUp>(module, "WarmUp")
      .def(py::init([](const OwnedRecords& owner, const Array<float>& token_prior, const py::dict& state,
                       std::uint64_t n_passes, int n_threads) {
             auto start = read_shared<WarmUpState>(state);
             start.theta = to_table(entry<float>(state, "theta"));
             start.token_counts = to_table(entry<float>(state, "token_counts"));
             return std::make_unique<WarmUp>(owner.records, to_table(token_prior), std::move(start), n_passes,
                                             n_threads, Interrupt(check_signals));
           }),
           "records"_a, "token_prior"_a, "state"_a, "n_passes"_a, "n_threads"_a, py::keep_alive<1, 2>())
      .def("sweep", &WarmUp::sweep, py::call_guard<py::gil_scoped_release>())
      .def("phi", [](const WarmUp& warm_up) { return to_array(warm_up.phi()); })
      .def("state", [](const WarmUp& warm_up) {
        const WarmUpState& state = warm_up.state();
        return py::dict(**shared_state(state), "theta"_a = to_array(state.theta),
                        "token_counts"_a = to_array(state.token_counts));
      });
}

template <class Work>
auto without_gil(int n_threads, Work work) {
  py::gil_scoped_release released;
  Threads threads(n_threads, Interrupt(check_signals));
  return work(threads);
}

void bind_given_phi(py::module_& module) {
  module.def(
      "activation_probabilities",
      [](const OwnedRecords& owner, const Array<float>& phi, const std::vector<double>& strengths,
         const std::vector<double>& prevalences, int n_sweeps, std::uint64_t seed, int n_threads) {
        auto table = to_table(phi);
        return to_array(without_gil(n_threads, [&](Threads& threads) {
          return activation_probabilities(owner.records, std::move(table), strengths, prevalences, n_sweeps, seed,
                                          threads);
        }));
      },
      "records"_a, "phi"_a, "strengths"_a, "prevalences"_a, "n_sweeps"_a, "seed"_a, "n_threads"_a);
  module.def(
      "expected_counts",
      [](const OwnedRecords& owner, const Array<float>& phi, const std::vector<double>& prior, int n_iterations,
         int n_threads) {
        auto table = to_table(phi);
        return to_array(without_gil(n_threads, [&](Threads& threads) {
          return expected_counts(owner.records, std::move(table), prior, n_iterations, threads);
        }));
      },
      "records"_a, "phi"_a, "prior"_a, "n_iterations"_a, "n_threads"_a);
  module.def(
      "draw_assignments",
      [](const OwnedRecords& owner, const Array<float>& theta, const Array<float>& phi, std::uint64_t seed,
         int n_threads) {
        auto by_patient = to_table(theta), by_token = to_table(phi);
        return to_array(without_gil(n_threads, [&](Threads& threads) {
          return draw_assignments(owner.records, by_patient, std::move(by_token), seed, threads);
        }));
      },
      "records"_a, "theta"_a, "phi"_a, "seed"_a, "n_threads"_a);
}

// The parts that tests compare with theory.
void bind_parts(py::module_& module) {
  for (const auto& [name, draw] : {std::pair("gammas", &VectorPath::gammas), {"log_gammas", &VectorPath::log_gammas}})
    module.def(name, [draw = draw](std::vector<float> shapes, std::uint64_t seed) {
      require(std::ranges::all_of(shapes, [](float a) { return a >= 1e-8f && a <= 1e10f; }), "shapes are out of range");
      require(shapes.size() % lanes == 0, "the number of shapes must be a multiple of 16");
      Random random(seed);
      (chosen_path().*draw)(shapes, random);
      return to_array(shapes);
    });
  module.def("collapsed_density",
             [](const OwnedRecords& owner, const PriorNumbers& priors, const Array<std::uint8_t>& activations,
                const Array<std::int32_t>& patient_counts, const std::vector<double>& log_b) {
               const auto active = to_table(activations);
               const auto counts = to_table(patient_counts);
               check_activations(active, owner.records);
               require(counts.has_shape(active.n_rows(), active.n_columns()) && counts.within(0, INT32_MAX) &&
                           std::ssize(log_b) == active.n_columns() + 1,
                       "counts and strengths must match the activations");
               CollapsedDensity density(owner.records, to_priors(priors), active, counts);
               density.hold(log_b, 0);
               const hmc::Point point(density, log_b);
               return std::pair(point.log_density, to_array(point.gradient));
             });
  module.def("augmented_density",
             [](double shape, double scale, std::vector<int> counts, double sum_log_q, double log_b) {
               require(std::ranges::all_of(counts, [](int n) { return n >= 0; }), "counts must not be negative");
               Histogram histogram;
               for (const int count : counts) histogram.add(count);
               const AugmentedDensity density{{shape, scale}, RisingSum(histogram), sum_log_q};
               const hmc::Point point(density, {log_b});
               return std::pair(point.log_density, point.gradient[0]);
             });
}

}  // namespace

void bind_mixed_membership(py::module_& module) {
  py::class_<OwnedRecords>(module, "Records")
      .def(py::init<Array<std::int64_t>, Array<std::int32_t>, Array<std::int32_t>, const Array<std::int32_t>&>(),
           "starts"_a, "tokens"_a, "counts"_a, "source_sizes"_a);
  bind_samplers(module);
  bind_warm_up(module);
  bind_given_phi(module);
  bind_parts(module);
  module.def("vector_path", [] { return chosen_path().name; });
  module.def("vector_paths", [] {
    std::vector<std::string> names;
    for (const VectorPath* path : available_paths()) names.push_back(path->name);
    return names;
  });
  module.attr("MAX_RECORD_LENGTH") = max_record_length;
  module.attr("MAX_COHORT_LENGTH") = max_cohort_length;
  module.attr("MAX_PHENOTYPES") = max_phenotypes;
}

}  // namespace phenomix::bindings
