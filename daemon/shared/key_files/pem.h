// Finds PEM blocks in text that editors, mail, YAML and JSON have had their way with.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"
#include "shared/secrets/secret.h"

namespace pudica {

// It points into the text that it was found in.
struct PemBlock {
  std::string_view label;
  std::string_view dek_info;  // "AES-128-CBC,<IV>" if the block is encrypted in OpenSSL's old way
  std::string_view base64;
  bool complete = false;  // Its END line is there.
};

std::vector<PemBlock> find_pem_blocks(std::string_view text);

// Skips white space, quotes and escaped line ends. nullopt if what remains is not base64.
std::optional<Secret> decode_base64(std::string_view text);

}  // namespace pudica
