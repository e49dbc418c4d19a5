// Checks a caller's request against a key, and has the key's scheme prepare it for the engine.
#pragma once

#include <variant>

#include "keys/key.h"
#include "keys/schemes/request.h"

namespace pudica::keys {

// An Error stands for a request that could not be read.
using Request = std::variant<SignRequest, DecryptRequest, RawRequest, Error>;

// Fails unless the key is enabled and allows the request, and the request suits the key.
// `strict_digest_info` is the setting of that name.
Result<Prepared> prepare(const Key& key, const Request& request, bool strict_digest_info);

// Whether a request that has been prepared is for a signature of this digest, and of nothing else.
bool signs_digest(const Request& request, const Prepared& prepared, std::string_view digest);

}  // namespace pudica::keys
