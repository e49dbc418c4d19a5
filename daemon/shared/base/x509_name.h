// What names a certificate, as text.
#pragma once

#include <openssl/types.h>

#include <string>

namespace pudica {

// "CN=Example CA,O=Example"
std::string name_as_text(const X509_NAME* name);

// In hex.
std::string serial_of(const X509* certificate);

}  // namespace pudica
