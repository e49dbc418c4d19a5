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

// `key_info` is a SubjectPublicKeyInfo.
bool is_for_key(std::string_view certificate, std::string_view key_info);
bool have_one_subject(std::string_view one, std::string_view other);
bool is_authority(std::string_view certificate);
// By the names and the signature, since a CA keeps its name when it changes its key. False for a
// root.
bool issued(std::string_view issuer, std::string_view certificate);

// "CN=Example CA,O=Example"
std::string encoded_name_as_text(std::string_view der);

}  // namespace pudica::pkcs11
