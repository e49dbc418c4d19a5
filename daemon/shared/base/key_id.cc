#include "shared/base/key_id.h"

#include <algorithm>
#include <functional>

#include "shared/base/text.h"

namespace pudica {
namespace {

// Not std::isalnum, which follows the locale of a program that has loaded the PKCS#11 module.
bool may_begin_id(char letter) {
  return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

bool may_be_in_id(char letter) {
  return may_begin_id(letter) || letter == '.' || letter == '_' || letter == '-';
}

}  // namespace

bool is_key_id(std::string_view text) {
  return !text.empty() && text.size() <= kMaxKeyIdSize && may_begin_id(text[0]) &&
         std::ranges::all_of(text, may_be_in_id);
}

std::string random_key_id(std::string_view prefix, std::string_view text) {
  std::string name(std::ranges::find_if(text, may_begin_id), text.end());
  std::ranges::replace_if(name, std::not_fn(may_be_in_id), '-');
  if (name.empty()) name = "pkcs11";
  const std::string suffix = "-" + to_hex(random_bytes(4));
  const size_t room = kMaxKeyIdSize - std::min(kMaxKeyIdSize, prefix.size() + suffix.size());
  return cat(prefix, name.substr(0, room), suffix).substr(0, kMaxKeyIdSize);
}

}  // namespace pudica
