// A public key in the forms that other programs read.
#pragma once

#include <string>

#include "cli/core/json.h"
#include "pudica/v1/keys.pb.h"

namespace pudica::cli {

// A line for authorized_keys, with the key's ID as its comment.
Result<std::string> to_ssh_line(const v1::Key& key);

// With the key's ID as its `kid`.
Result<Json> to_jwk(const v1::Key& key);

}  // namespace pudica::cli
