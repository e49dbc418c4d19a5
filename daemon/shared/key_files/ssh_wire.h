// SSH's encoding of numbers and strings (RFC 4251, section 5).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pudica::ssh {

std::string uint32(uint32_t number);
std::string string(std::string_view bytes);
// `number` is big-endian and unsigned.
std::string mpint(std::string_view number);

// It copies nothing, so it may read secrets. Once a field has reached past the end, that and every
// later one is empty or zero: read them all, and then ask ok().
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(size_t size);
  uint8_t byte() { return number(1); }
  uint32_t uint32() { return number(4); }
  uint64_t uint64() { return number(8); }
  std::string_view string() { return bytes(uint32()); }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool ok() const { return ok_; }
  // Whether the fields were all there, and nothing follows them.
  [[nodiscard]] bool finished() const { return ok_ && rest_.empty(); }

 private:
  uint64_t number(size_t size);

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace pudica::ssh
