// The one owner of plaintext secrets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace pudica {

// Bytes in pages of their own: locked, left out of core dumps and forks, and wiped on release.
class Secret {
 public:
  Secret() = default;
  explicit Secret(size_t size);  // Zero-filled. Ends the program if there is no memory.
  static Secret copy_of(std::string_view bytes);

  Secret(Secret&& other) noexcept { swap(other); }
  Secret& operator=(Secret&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Secret();

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  uint8_t* data() { return pages_; }
  [[nodiscard]] const uint8_t* data() const { return pages_; }
  std::span<uint8_t> span() { return {pages_, size_}; }
  [[nodiscard]] std::string_view view() const {
    return {reinterpret_cast<const char*>(pages_), size_};
  }

  // Growing adds zeros and may move the bytes; the old place is wiped.
  void resize(size_t size);
  void append(std::string_view bytes);
  void append(char byte) { append({&byte, 1}); }

 private:
  void swap(Secret& other) noexcept;

  uint8_t* pages_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Locks memory that will hold secrets, and remembers a refusal.
void lock_memory(void* start, size_t size);

// Whether the system has refused to lock any memory of this process, as RLIMIT_MEMLOCK makes it.
bool some_memory_is_unlocked();

}  // namespace pudica
