#include "pkcs11/token/certificate.h"

#include <vector>

#include "pkcs11/token/der_reader.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {

std::optional<CertificateFields> parse_certificate(std::string_view der) {
  const std::vector<DerElement> certificate = members_of(der);
  if (certificate.size() != 3) return std::nullopt;
  const std::vector<DerElement> fields = elements_of(certificate[0].content);
  const size_t serial = !fields.empty() && fields[0].whole.starts_with('\xa0') ? 1 : 0;
  if (fields.size() < serial + 6) return std::nullopt;
  return CertificateFields{fields[serial].whole, fields[serial + 2].whole, fields[serial + 4].whole,
                           fields[serial + 5].whole};
}

std::string name_as_text(std::string_view der) {
  const uint8_t* cursor = byte_data(der);
  const Owned<X509_NAME, X509_NAME_free> name(d2i_X509_NAME(nullptr, &cursor, std::ssize(der)));
  const Owned<BIO, BIO_free> text(BIO_new(BIO_s_mem()));
  if (!name || !text) return {};
  X509_NAME_print_ex(text.get(), name.get(), 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(text.get(), &bytes);
  return std::string(as_view(bytes, size));
}

}  // namespace pudica::pkcs11
