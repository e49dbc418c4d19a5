// Private keys in OpenSSH's format, for seeds.
#pragma once

#include "fuzz.h"

namespace pudica::fuzz {

// One of each algorithm in the clear, and some that are encrypted with one round. Without their
// base64, so that an edit changes one field.
Seeds openssh_key_files(std::string_view password);

}  // namespace pudica::fuzz
