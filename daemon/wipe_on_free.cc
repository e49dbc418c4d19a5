// The daemon wipes whatever it frees, so that no envelope, plaintext or session key outlasts its
// use in the heap. gRPC, protobuf and SQLite copy such things into buffers that they show to
// nobody.
//
// AddressSanitizer needs free() to itself.
#ifndef __SANITIZE_ADDRESS__

#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

extern "C" void free(void* ptr) noexcept {
  using Free = void (*)(void*);
  static std::atomic<Free> next;
  // dlsym may free a block itself, which then stays. The first call comes before the first thread.
  static std::atomic<bool> is_looking;
  if (ptr == nullptr) return;
  std::memset(ptr, 0, malloc_usable_size(ptr));  // It stays: the compiler cannot see `next`.
  if (next == nullptr && !is_looking.exchange(true)) {
    next = reinterpret_cast<Free>(dlsym(RTLD_NEXT, "free"));
  }
  if (const Free release = next) release(ptr);
}

// The C library's own would move a block, and free the old one, without calling free().
extern "C" void* realloc(void* ptr, size_t size) noexcept {
  const size_t held = malloc_usable_size(ptr);
  if (size != 0 && size <= held && held / 2 <= size) return ptr;
  void* moved = size != 0 || ptr == nullptr ? malloc(size) : nullptr;
  if (moved == nullptr && size != 0) return nullptr;
  if (ptr != nullptr && moved != nullptr) std::memcpy(moved, ptr, std::min(size, held));
  free(ptr);
  return moved;
}

// The C++ library's own would come here too, by way of several jumps between libraries.
void* operator new(size_t size) {
  if (void* const block = malloc(size)) return block;
  throw std::bad_alloc();
}
void operator delete(void* ptr) noexcept { free(ptr); }
void operator delete(void* ptr, size_t /*size*/) noexcept { free(ptr); }

#endif
