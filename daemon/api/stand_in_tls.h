// gRPC takes TLS only as it starts, and only with a certificate. A daemon without [tls] gives it
// this one, so that a reload can open a listener later. No caller is believed while it is in place.
#pragma once

#include <memory>

#include "policy/tls_context.h"

namespace pudica::api {

// A new key, with a certificate that names nobody and has expired.
Result<std::shared_ptr<const policy::TlsContext>> make_stand_in_tls();

}  // namespace pudica::api
