#include "shared/key_types/der.h"

#include <algorithm>

#include "shared/base/text.h"

namespace pudica::der {
namespace {

using std::literals::operator""sv;

std::string element(char tag, std::string_view contents) {
  const size_t size = contents.size();
  std::string length(1, static_cast<char>(size));
  if (size > 0x7f) {
    for (size_t rest = size >> 8; rest != 0; rest >>= 8)
      length.insert(0, 1, static_cast<char>(rest));
    length.insert(0, 1, static_cast<char>(0x80 | length.size()));
  }
  return cat(std::string_view(&tag, 1), length, contents);
}

}  // namespace

std::string_view without_leading_zeros(std::string_view number) {
  return number.substr(std::min(number.find_first_not_of('\0'), number.size()));
}

std::string integer(std::string_view number) {
  number = without_leading_zeros(number);
  const bool needs_zero = number.empty() || (number[0] & 0x80) != 0;
  return element('\x02', cat(needs_zero ? "\0"sv : ""sv, number));
}

std::string bit_string(std::string_view bytes) { return element('\x03', cat("\0"sv, bytes)); }

std::string sequence(std::string_view contents) { return element('\x30', contents); }

std::string ecdsa_signature(std::string_view r_and_s) {
  const size_t half = r_and_s.size() / 2;
  return sequence(integer(r_and_s.substr(0, half)) + integer(r_and_s.substr(half)));
}

}  // namespace pudica::der
