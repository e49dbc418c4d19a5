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

// All that comes before such a number.
void append_integer_heading(std::string& out, std::string_view number) {
  const size_t size = integer_size(number);
  append_heading(out, '\x02', size);
  if (size > number.size()) out += '\0';
}

}  // namespace

std::string_view without_leading_zeros(std::string_view number) {
  return number.substr(std::min(number.find_first_not_of('\0'), number.size()));
}

std::string integer(std::string_view number) {
  std::string out;
  append_integer_heading(out, without_leading_zeros(number));
  return out += without_leading_zeros(number);
}

std::string bit_string(std::string_view bytes) { return element('\x03', cat("\0"sv, bytes)); }

std::string sequence(std::string_view contents) { return element('\x30', contents); }

std::string ecdsa_signature(std::string r_and_s) {
  const size_t half = r_and_s.size() / 2;
  const std::string_view r = without_leading_zeros(std::string_view(r_and_s).substr(0, half));
  const std::string_view s = without_leading_zeros(std::string_view(r_and_s).substr(half));
  std::string before_r;
  std::string before_s;
  append_heading(before_r, '\x30', 4 + integer_size(r) + integer_size(s));
  append_integer_heading(before_r, r);
  append_integer_heading(before_s, s);
  r_and_s.replace(half, r_and_s.size() - half - s.size(), before_s);
  r_and_s.replace(0, half - r.size(), before_r);
  return r_and_s;
}

}  // namespace pudica::der
