#include "shared/key_files/ssh_wire.h"

#include "shared/base/text.h"

namespace pudica::ssh {

std::string uint32(uint32_t number) {
  std::string field;
  for (const int shift : {24, 16, 8, 0}) field += static_cast<char>(number >> shift);
  return field;
}

std::string string(std::string_view bytes) { return uint32(bytes.size()).append(bytes); }

std::string mpint(std::string_view number) {
  while (number.starts_with('\0')) number.remove_prefix(1);
  const bool looks_negative = !number.empty() && (number[0] & 0x80) != 0;
  return string(cat(std::string(looks_negative ? 1 : 0, '\0'), number));
}

std::string_view Reader::bytes(size_t size) {
  ok_ = ok_ && size <= rest_.size();
  if (!ok_) return rest_ = {};
  const std::string_view field = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return field;
}

uint64_t Reader::number(size_t size) {
  uint64_t value = 0;
  for (const char digit : bytes(size)) value = value << 8 | static_cast<uint8_t>(digit);
  return value;
}

}  // namespace pudica::ssh
