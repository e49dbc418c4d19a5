// Threads for work that waits, fed from a bounded queue in which clients take turns.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "shared/base/fair_queue.h"

namespace pudica {

class WorkPool {
 public:
  WorkPool(const char* name, size_t threads, size_t capacity) : queue_(capacity) {
    for (size_t i = 0; i < threads; ++i) {
      threads_.emplace_back([this] { work(); });
      pthread_setname_np(threads_.back().native_handle(), name);
    }
  }

  // Runs what is still queued.
  ~WorkPool() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  // False if the client has used its share of the capacity, of which the job takes `size`.
  [[nodiscard]] bool post(const std::string& client, size_t size, std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (!queue_.has_room(client, size)) return false;
    queue_.push(client, std::move(job), kCostOfAnyJob, size);
    changed_.notify_one();
    return true;
  }

 private:
  static constexpr uint64_t kCostOfAnyJob = 1 << 20;

  void work() {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
      if (queue_.empty()) return;
      const std::function<void()> job = queue_.pop();
      lock.unlock();
      job();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  FairQueue<std::function<void()>> queue_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace pudica
