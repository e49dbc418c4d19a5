#pragma once

#include <openssl/types.h>

#include <string>

namespace pudica {

// "CN=Example CA,O=Example"
std::string name_as_text(const X509_NAME* name);

}  // namespace pudica
