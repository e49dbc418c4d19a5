// What an abort does to memory.
#pragma once

#include <array>
#include <map>
#include <set>

#include "rtm/model/thread.h"

namespace pudica::rtm {

// Make one at XBEGIN.
class Rollback {
 public:
  Rollback() = default;
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;
  virtual ~Rollback() = default;

  // Whether the transaction has met a page that was not there, which would have aborted it.
  [[nodiscard]] virtual bool has_faulted() const = 0;
  // It may change the thread's registers.
  virtual void undo(Thread& thread) = 0;
};

// For an engine, beside which other threads go on. All that its step may write lies at the front of
// its core. A write elsewhere survives an abort, where the search for residue finds it, and shows
// in a trace as a line that was not preloaded.
class CoreRollback : public Rollback {
 public:
  CoreRollback(const leak::ProcessMemory& memory, uint64_t core);

  [[nodiscard]] bool has_faulted() const override { return false; }
  void undo(Thread& thread) override;

 private:
  const leak::ProcessMemory& memory_;
  uint64_t core_;
  std::vector<uint8_t> front_;
};

// The kernel may unmap a file's page at any time, and a test could not tell that from a page that
// was never preloaded. This brings back those that were there when it last looked.
class FilePages {
 public:
  void bring_back(const leak::ProcessMemory& memory);

 private:
  std::set<uint64_t> seen_;
};

// For a pod, which may write anywhere. It waits for the other threads to sleep, and they must go on
// sleeping. Pages that the transaction brought in or copied are taken away again.
class ProcessRollback : public Rollback {
 public:
  ProcessRollback(const leak::ProcessMemory& memory, pid_t thread);

  [[nodiscard]] bool has_faulted() const override;
  void undo(Thread& thread) override;

 private:
  using Page = std::array<uint8_t, leak::kPageSize>;

  enum class Access : uint8_t { kRead, kCopyOnWrite, kWrite, kSharedWrite };

  [[nodiscard]] uint64_t faults() const;
  [[nodiscard]] std::map<uint64_t, Access> pages_in_use() const;
  void take_away(uint64_t page, Thread& thread) const;

  const leak::ProcessMemory& memory_;
  std::string folder_;  // the thread's, in /proc
  uint64_t faults_ = 0;
  std::map<uint64_t, Access> pages_;
  std::map<uint64_t, Page> contents_;
};

}  // namespace pudica::rtm
