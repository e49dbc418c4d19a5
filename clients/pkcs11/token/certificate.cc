#include "pkcs11/token/certificate.h"

#include <openssl/x509v3.h>

#include <vector>

#include "pkcs11/token/der_reader.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/base/x509_name.h"

namespace pudica::pkcs11 {
namespace {

Certificate decode_x509(std::string_view der) {
  const uint8_t* cursor = byte_data(der);
  return Certificate(d2i_X509(nullptr, &cursor, std::ssize(der)));
}

// A signature of a kind that OpenSSL does not know leaves only the names to go by.
bool can_be_verified(const X509& certificate) {
  return OBJ_find_sigid_algs(X509_get_signature_nid(&certificate), nullptr, nullptr) == 1;
}

}  // namespace

std::optional<CertificateFields> parse_certificate(std::string_view der) {
  const std::vector<DerElement> certificate = members_of(der);
  if (certificate.size() != 3) return std::nullopt;
  const std::vector<DerElement> fields = elements_of(certificate[0].content);
  const size_t serial = !fields.empty() && fields[0].whole.starts_with('\xa0') ? 1 : 0;
  if (fields.size() < serial + 6) return std::nullopt;
  return CertificateFields{fields[serial].whole, fields[serial + 2].whole, fields[serial + 4].whole,
                           fields[serial + 5].whole};
}

// By the key's bits alone, since a certificate may call an RSA key RSA-PSS.
bool is_for_key(std::string_view certificate, std::string_view key_info) {
  const auto fields = parse_certificate(certificate);
  if (!fields) return false;
  const std::vector<DerElement> certified = members_of(fields->public_key);
  const std::vector<DerElement> key = members_of(key_info);
  return certified.size() == 2 && key.size() == 2 && certified[1].whole == key[1].whole;
}

bool have_one_subject(std::string_view one, std::string_view other) {
  const auto first = parse_certificate(one);
  const auto second = parse_certificate(other);
  return first && second && first->subject == second->subject;
}

bool is_authority(std::string_view certificate) {
  const Certificate decoded = decode_x509(certificate);
  const bool is_ca = decoded && X509_check_ca(decoded.get()) != 0;
  ERR_clear_error();
  return is_ca;
}

bool issued(std::string_view issuer, std::string_view certificate) {
  const auto above = parse_certificate(issuer);
  const auto below = parse_certificate(certificate);
  if (!above || !below || above->subject != below->issuer || below->subject == below->issuer) {
    return false;
  }
  const Certificate signer = decode_x509(issuer);
  const Certificate signed_one = decode_x509(certificate);
  EVP_PKEY* key = signer ? X509_get0_pubkey(signer.get()) : nullptr;
  const bool fits =
      signer && signed_one &&
      (key != nullptr ? X509_verify(signed_one.get(), key) == 1 : !can_be_verified(*signed_one));
  ERR_clear_error();
  return fits;
}

std::string encoded_name_as_text(std::string_view der) {
  const uint8_t* cursor = byte_data(der);
  const Owned<X509_NAME, X509_NAME_free> name(d2i_X509_NAME(nullptr, &cursor, std::ssize(der)));
  return name ? name_as_text(name.get()) : "";
}

}  // namespace pudica::pkcs11
