#include "shared/secrets/secret.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace pudica {
namespace {

constexpr size_t kPageSize = 4096;

std::atomic<bool>& lock_refused() {
  static std::atomic<bool> refused = false;
  return refused;
}

}  // namespace

void lock_memory(void* start, size_t size) {
  if (mlock(start, size) != 0) lock_refused() = true;
}

bool some_memory_is_unlocked() { return lock_refused(); }

Secret::Secret(size_t size) : size_(size), capacity_((size / kPageSize + 1) * kPageSize) {
  void* pages =
      mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    std::perror("pudica: cannot get memory for a secret");
    std::_Exit(1);
  }
  madvise(pages, capacity_, MADV_DONTDUMP);
  madvise(pages, capacity_, MADV_WIPEONFORK);
  lock_memory(pages, capacity_);
  pages_ = static_cast<uint8_t*>(pages);
}

Secret Secret::copy_of(std::string_view bytes) {
  Secret secret(bytes.size());
  std::copy(bytes.begin(), bytes.end(), secret.data());
  return secret;
}

Secret::~Secret() {
  if (pages_ == nullptr) return;
  explicit_bzero(pages_, capacity_);
  munmap(pages_, capacity_);
}

void Secret::resize(size_t size) {
  if (size > capacity_) {
    Secret larger(std::max(size, 2 * capacity_));
    std::copy_n(pages_, size_, larger.pages_);
    swap(larger);
  } else if (size < size_) {
    explicit_bzero(pages_ + size, size_ - size);
  }
  size_ = size;
}

void Secret::append(std::string_view bytes) {
  const size_t end = size_;
  resize(end + bytes.size());
  std::copy(bytes.begin(), bytes.end(), pages_ + end);
}

void Secret::swap(Secret& other) noexcept {
  std::swap(pages_, other.pages_);
  std::swap(size_, other.size_);
  std::swap(capacity_, other.capacity_);
}

}  // namespace pudica
