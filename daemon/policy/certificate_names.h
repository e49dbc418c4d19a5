#pragma once

#include <openssl/types.h>

#include <string>
#include <vector>

namespace pudica::policy {

// The identities of a certificate's holder, as grants match them.
std::vector<std::string> names_in(const X509* certificate);

}  // namespace pudica::policy
