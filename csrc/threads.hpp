// A pool of threads. Not OpenMP, whose runtimes clash with one another in Python.
//
// Each thread starts on its own range of the tasks, whose data it still has in its cache from the sweep before, and
// then steals what is left of the others'.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace phenomix {

// Asks the caller, a few times a second, whether to go on. The caller says no by throwing.
class Interrupt {
 public:
  explicit Interrupt(std::function<void()> check) : check_(std::move(check)) {}

  void poll() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_ < std::chrono::milliseconds(50)) return;
    last_ = now;
    check_();
  }

 private:
  std::function<void()> check_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

class Threads {
 public:
  using Task = std::function<void(int task, int thread)>;

  Threads(int n_threads, Interrupt interrupt);
  ~Threads() { stop(); }

  int size() const { return static_cast<int>(ranges_.size()); }

  // The calling thread works too. The first exception ends the run and is rethrown here.
  void run(int n_tasks, const Task& task);

  // Called between tasks, and by long tasks themselves. Throws if the run is to end.
  void poll(int thread);

 private:
  // A task is claimed by counting `unclaimed` down, so a run never waits for a worker that holds no task.
  struct alignas(64) Range {
    std::atomic<int> unclaimed = 0;
    int end = 0;
  };

  void serve(int thread);
  void work(int thread);
  void stop();
  void announce();
  bool await(const auto& ready);
  void attempt(const auto& action);

  Interrupt interrupt_;
  std::vector<Range> ranges_;
  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const Task* task_ = nullptr;
  std::exception_ptr failure_;
  std::atomic<bool> stopping_ = false, failed_ = false;
  alignas(64) std::atomic<std::uint64_t> n_runs_ = 0;
  alignas(64) std::atomic<int> unfinished_ = 0;
};

}  // namespace phenomix
