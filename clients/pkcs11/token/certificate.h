// Certificates, taken apart as PKCS#11's attributes need them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pudica::pkcs11 {

// Each is a whole DER element within the certificate.
struct CertificateFields {
  std::string_view serial_number;
  std::string_view issuer;
  std::string_view subject;
  std::string_view public_key;
};

std::optional<CertificateFields> parse_certificate(std::string_view der);

// "CN=Example CA,O=Example"
std::string name_as_text(std::string_view der);

}  // namespace pudica::pkcs11
