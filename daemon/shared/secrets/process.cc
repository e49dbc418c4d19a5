#include "shared/secrets/process.h"

#include <openssl/crypto.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <list>
#include <mutex>

#include "shared/base/file.h"
#include "shared/secrets/secret.h"

namespace pudica {
namespace {

// OpenSSL's heap: blocks of 2^n bytes, cut from Secrets and wiped when they are freed.
class Heap {
 public:
  // Never destroyed: OpenSSL frees, and so wipes, its last blocks while the process exits.
  static Heap& instance() {
    static Heap& heap = *new Heap;
    return heap;
  }

  void* allocate(size_t size) {
    if (size == 0 || size > kLargest) return nullptr;
    const size_t order = std::bit_width(size + sizeof(Block) - 1);
    const std::lock_guard lock(mutex_);
    Block* block = free_.at(order);
    if (block != nullptr) {
      free_.at(order) = block->next;
    } else {
      block = cut(size_t{1} << order);
    }
    *block = {order, nullptr};
    return block + 1;
  }

  void release(void* memory) {
    if (memory == nullptr) return;
    explicit_bzero(memory, room_at(memory));
    Block* block = static_cast<Block*>(memory) - 1;
    const std::lock_guard lock(mutex_);
    block->next = std::exchange(free_.at(block->order), block);
  }

  void* reallocate(void* memory, size_t size) {
    if (memory == nullptr) return allocate(size);
    if (size > 0 && size <= room_at(memory)) return memory;
    void* moved = allocate(size);
    if (moved == nullptr && size > 0) return nullptr;
    if (moved != nullptr) std::memcpy(moved, memory, room_at(memory));
    release(memory);
    return moved;
  }

 private:
  struct Block {
    size_t order;
    Block* next;  // while it is free
  };
  static constexpr size_t kLargest = size_t{1} << 30;
  static constexpr size_t kChunkSize = size_t{255} * 1024;

  static size_t room_at(const void* memory) {
    return (size_t{1} << (static_cast<const Block*>(memory) - 1)->order) - sizeof(Block);
  }

  Block* cut(size_t size) {
    if (size > unused_.size()) unused_ = chunks_.emplace_back(std::max(size, kChunkSize)).span();
    auto* block = reinterpret_cast<Block*>(unused_.data());
    unused_ = unused_.subspan(size);
    return block;
  }

  std::mutex mutex_;
  std::array<Block*, 32> free_{};
  std::list<Secret> chunks_;
  std::span<uint8_t> unused_;
};

bool take_over_openssl_heap() {
  return CRYPTO_set_mem_functions(
             [](size_t size, const char*, int) { return Heap::instance().allocate(size); },
             [](void* memory, size_t size, const char*, int) {
               return Heap::instance().reallocate(memory, size);
             },
             [](void* memory, const char*, int) { Heap::instance().release(memory); }) == 1;
}

// Locks and wipes the stack below the caller's frame, far deeper than OpenSSL or Argon2 go.
[[gnu::noinline]] void sweep_stack() {
  std::array<uint8_t, size_t{256} * 1024> stack{};
  lock_memory(stack.data(), stack.size());
  explicit_bzero(stack.data(), stack.size());
}

// The kernel keeps the registers that it saved at the last context switch, even after the process
// has gone. Registers that are all zero it may not save again, so fill them with ones, and sleep.
[[gnu::noinline]] void sweep_vector_registers() {
  // NOLINTNEXTLINE(bugprone-branch-clone): it does not look into the assembly
  if (__builtin_cpu_supports("avx512f")) {
    asm volatile(R"(.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
                      vpternlogd $255, %zmm\n, %zmm\n, %zmm\n
                    .endr
                    .irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
                      vpternlogd $255, %zmm\n, %zmm\n, %zmm\n
                    .endr)");
  } else if (__builtin_cpu_supports("avx")) {
    asm volatile(R"(.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
                      vcmptrueps %ymm\n, %ymm\n, %ymm\n
                    .endr)");
  } else {
    asm volatile(R"(.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
                      pcmpeqd %xmm\n, %xmm\n
                    .endr)");
  }
  usleep(1000);
}

bool has_swap() {
  struct sysinfo system {};
  return sysinfo(&system) != 0 || system.totalswap > 0;
}

[[gnu::noinline]] Result<> run_below(const std::function<Result<>()>& work) { return work(); }

}  // namespace

Result<> run_protected(const std::function<Result<>()>& work) {
  const rlimit no_core{0, 0};
  if (prctl(PR_SET_DUMPABLE, 0) != 0 || setrlimit(RLIMIT_CORE, &no_core) != 0) {
    return system_error("cannot turn core dumps off", errno);
  }
  if (!take_over_openssl_heap()) {
    return Error{Category::kInternal, "SYSTEM_ERROR",
                 "OpenSSL was used before its memory could be locked; unset LD_PRELOAD"};
  }
  sweep_stack();
  Result<> result = run_below(work);
  sweep_stack();
  sweep_vector_registers();
  if (some_memory_is_unlocked() && has_swap()) {
    (void)write_all(STDERR_FILENO,
                    "pudica: warning: secrets were in memory that could not be locked, and may "
                    "have gone to swap; raise `ulimit -l`, run as root or encrypt the swap\n",
                    "standard error");
  }
  return result;
}

}  // namespace pudica
