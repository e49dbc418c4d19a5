// What the audit log needs of the audit key.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "shared/base/result.h"

namespace pudica::observe {

// Signs a SHA-256 digest with the audit key, as DER. It fails as SEALED while there is none.
using SignCheckpoint = std::function<Result<std::string>(std::string_view digest)>;

// Its public half, as a SubjectPublicKeyInfo in DER. It fails likewise.
using AuditPublicKey = std::function<Result<std::string>()>;

}  // namespace pudica::observe
