// What can be wrong with a key file, whatever its format.
#pragma once

#include <string>
#include <string_view>

#include "shared/base/result.h"

namespace pudica {

inline Error bad_key_file(std::string_view message) {
  return {Category::kInvalidArgument, "BAD_KEY_FILE", std::string(message)};
}

inline Error damaged_key() {
  return bad_key_file("the key is damaged or cut short; get a whole copy");
}

inline Error several_keys() {
  return bad_key_file("it holds more than one private key; put each in a file of its own");
}

}  // namespace pudica
