#include "pkcs11/token/der_reader.h"

#include <openssl/asn1.h>

#include "shared/base/text.h"

namespace pudica::pkcs11 {

std::vector<DerElement> elements_of(std::string_view der) {
  constexpr int kMalformed = 0x80;
  std::vector<DerElement> elements;
  while (!der.empty()) {
    const uint8_t* content = byte_data(der);
    long size = 0;
    int tag = 0;
    int tag_class = 0;
    if ((ASN1_get_object(&content, &size, &tag, &tag_class, std::ssize(der)) & kMalformed) != 0) {
      return {};
    }
    const size_t header = content - byte_data(der);
    elements.push_back({der.substr(0, header + size), der.substr(header, size)});
    der.remove_prefix(header + size);
  }
  return elements;
}

std::vector<DerElement> members_of(std::string_view sequence) {
  const std::vector<DerElement> outer = elements_of(sequence);
  return outer.size() == 1 ? elements_of(outer[0].content) : std::vector<DerElement>();
}

std::string octet_string(std::string_view content) {
  const int size = static_cast<int>(content.size());
  std::string header(ASN1_object_size(0, size, V_ASN1_OCTET_STRING) - size, '\0');
  uint8_t* cursor = writable_data(header);
  ASN1_put_object(&cursor, 0, size, V_ASN1_OCTET_STRING, V_ASN1_UNIVERSAL);
  return cat(header, content);
}

}  // namespace pudica::pkcs11
