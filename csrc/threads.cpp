#include "threads.hpp"

#include <utility>

#include "check.hpp"

namespace phenomix {

// A small cohort's sweep is shorter than a sleeping thread takes to wake, so keep looking for a moment first.
bool Threads::await(const auto& ready) {
  const auto start = std::chrono::steady_clock::now();
  while (std::chrono::steady_clock::now() - start < std::chrono::microseconds(100))
    if (ready()) return true;
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, std::chrono::milliseconds(100), ready);
}

void Threads::attempt(const auto& action) {
  try {
    if (!failed_) action();
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

void Threads::announce() {
  std::lock_guard lock(mutex_);
  changed_.notify_all();
}

Threads::Threads(int n_threads, Interrupt interrupt) : interrupt_(std::move(interrupt)) {
  require(n_threads >= 1 && n_threads <= 1024, "the number of threads must be from 1 to 1,024");
  ranges_ = std::vector<Range>(n_threads);
  try {
    for (int thread = 1; thread < n_threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (...) {
    stop();
    throw;
  }
}

void Threads::stop() {
  stopping_ = true;
  announce();
  for (auto& worker : workers_) worker.join();
}

void Threads::run(int n_tasks, const Task& task) {
  task_ = &task;
  unfinished_ = n_tasks;
  int first = 0;
  for (int thread = 0; thread < size(); ++thread) {
    Range& range = ranges_[thread];
    range.end = static_cast<int>((std::int64_t{n_tasks} * (thread + 1) + size() - 1) / size());
    range.unclaimed = range.end - std::exchange(first, range.end);
  }
  if (n_tasks > 1) {
    ++n_runs_;
    announce();
  }
  work(0);
  while (!await([this] { return unfinished_ == 0; })) attempt([this] { poll(0); });
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Threads::poll(int thread) {
  if (failed_) throw std::runtime_error("another thread failed");  // Only the first exception is kept.
  if (thread == 0) interrupt_.poll();
}

void Threads::serve(int thread) {
  for (std::uint64_t seen = 0; !stopping_;) {
    await([&] { return n_runs_ != seen || stopping_; });
    seen = n_runs_;
    work(thread);
  }
}

void Threads::work(int thread) {
  int n_done = 0;
  for (int turn = 0; turn < size(); ++turn) {
    Range& range = ranges_[(thread + turn) % size()];
    for (int left = range.unclaimed; left > 0; left = range.unclaimed) {
      if (!range.unclaimed.compare_exchange_weak(left, left - 1)) continue;
      attempt([&] {
        poll(thread);
        (*task_)(range.end - left, thread);
      });
      ++n_done;
    }
  }
  if (n_done > 0 && (unfinished_ -= n_done) == 0 && thread != 0) announce();
}

}  // namespace phenomix
