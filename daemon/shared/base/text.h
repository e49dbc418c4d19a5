// Text and byte strings. Bytes are held in std::string, as protobuf holds them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pudica {

inline const uint8_t* byte_data(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}
inline uint8_t* writable_data(std::string& bytes) {
  return reinterpret_cast<uint8_t*>(bytes.data());
}
inline std::string_view as_view(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view hex);

// Public random bytes: identifiers and salts, never secrets.
std::string random_bytes(size_t size);
std::string sha256(std::string_view bytes);
std::array<char, 32> sha256_array(std::string_view bytes);

// Whether `text` is UTF-8 without control characters.
bool is_printable(std::string_view text);

// `text` with control characters and invalid UTF-8 written as \xNN, so that it is one safe line.
std::string printable(std::string_view text);

// Someone else's text for use in a message: printable, in quotes, and cut short if it is long.
std::string quote(std::string_view text);

std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// "a, b or c"
std::string alternatives(std::vector<std::string> choices);

// A whole decimal number and nothing else.
std::optional<uint64_t> parse_number(std::string_view text);

// "2026-03-01T12:00:00Z"
std::string format_time(int64_t unix_seconds);

namespace detail {
inline void append(std::string& out, std::string_view text) { out += text; }
template <typename Number>
requires std::is_integral_v<Number>
void append(std::string& out, Number number) { out += std::to_string(number); }
}  // namespace detail

// Joins strings and integers: cat("key ", quote(id), " has ", bits, " bits").
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (detail::append(out, parts), ...);
  return out;
}

}  // namespace pudica
