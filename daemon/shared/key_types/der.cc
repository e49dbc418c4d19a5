#include "shared/key_types/der.h"

#include <algorithm>
#include <bit>

#include "shared/base/text.h"

namespace pudica::der {
namespace {

using std::literals::operator""sv;

void append_heading(std::string& out, char tag, size_t size) {
  out += tag;
  const int more = size > 0x7f ? static_cast<int>((std::bit_width(size) + 7) / 8) : 0;
  out += static_cast<char>(more > 0 ? 0x80 | more : size);
  for (int byte = more - 1; byte >= 0; --byte) out += static_cast<char>(size >> (8 * byte));
}

std::string element(char tag, std::string_view contents) {
  std::string out;
  append_heading(out, tag, contents.size());
  out += contents;
  return out;
}

// Of a number without leading zeros: one that is empty or would look negative gets one back.
size_t integer_size(std::string_view number) {
  return number.size() + (number.empty() || (number[0] & 0x80) != 0 ? 1 : 0);
}

void append_integer(std::string& out, std::string_view number) {
  const size_t size = integer_size(number);
  append_heading(out, '\x02', size);
  if (size > number.size()) out += '\0';
  out += number;
}

}  // namespace

std::string_view without_leading_zeros(std::string_view number) {
  return number.substr(std::min(number.find_first_not_of('\0'), number.size()));
}

std::string integer(std::string_view number) {
  std::string out;
  append_integer(out, without_leading_zeros(number));
  return out;
}

std::string bit_string(std::string_view bytes) { return element('\x03', cat("\0"sv, bytes)); }

std::string sequence(std::string_view contents) { return element('\x30', contents); }

std::string ecdsa_signature(std::string_view r_and_s) {
  const size_t half = r_and_s.size() / 2;
  const std::string_view r = without_leading_zeros(r_and_s.substr(0, half));
  const std::string_view s = without_leading_zeros(r_and_s.substr(half));
  const size_t size = 4 + integer_size(r) + integer_size(s);
  std::string out;
  out.reserve(3 + size);
  append_heading(out, '\x30', size);
  append_integer(out, r);
  append_integer(out, s);
  return out;
}

}  // namespace pudica::der
