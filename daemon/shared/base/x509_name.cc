#include "shared/base/x509_name.h"

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica {

std::string name_as_text(const X509_NAME* name) {
  const Owned<BIO, BIO_free> text(BIO_new(BIO_s_mem()));
  if (!text) return {};
  X509_NAME_print_ex(text.get(), name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(text.get(), &bytes);
  return std::string(as_view(bytes, size));
}

std::string serial_of(const X509* certificate) {
  const ASN1_INTEGER* serial = X509_get0_serialNumber(certificate);
  return to_hex(as_view(ASN1_STRING_get0_data(serial), ASN1_STRING_length(serial)));
}

}  // namespace pudica
