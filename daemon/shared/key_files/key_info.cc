#include "shared/key_files/key_info.h"

#include <algorithm>
#include <array>

#include "shared/base/text.h"
#include "shared/key_types/table.h"

namespace pudica {
namespace {

void free_elements(ASN1_SEQUENCE_ANY* elements) { sk_ASN1_TYPE_pop_free(elements, ASN1_TYPE_free); }
using Elements = Owned<ASN1_SEQUENCE_ANY, free_elements>;

// In both PKCS#8 and SEC1: the version, and two more that say which key it is.
constexpr int kLeadingElements = 3;

// Algorithms whose OIDs are `arc` and one more number. OpenSSL 3.0 has no names for them.
struct OidRange {
  std::string_view arc;
  uint64_t first;
  uint64_t last;
  std::string_view name;
};

constexpr std::string_view kNistSignatures = "2.16.840.1.101.3.4.3.";
constexpr std::string_view kNistKems = "2.16.840.1.101.3.4.4.";
constexpr std::array kNewerAlgorithms{
    OidRange{kNistSignatures, 17, 17, "ML-DSA-44"},
    OidRange{kNistSignatures, 18, 18, "ML-DSA-65"},
    OidRange{kNistSignatures, 19, 19, "ML-DSA-87"},
    OidRange{kNistSignatures, 20, 31, "SLH-DSA"},
    OidRange{kNistSignatures, 32, 34, "HashML-DSA"},
    OidRange{kNistSignatures, 35, 46, "HashSLH-DSA"},
    OidRange{kNistKems, 1, 1, "ML-KEM-512"},
    OidRange{kNistKems, 2, 2, "ML-KEM-768"},
    OidRange{kNistKems, 3, 3, "ML-KEM-1024"},
    OidRange{"1.2.840.113549.1.9.16.3.", 17, 17, "HSS/LMS"},
};

std::string name_of_oid(const ASN1_OBJECT* oid) {
  std::array<char, 80> text{};
  OBJ_obj2txt(text.data(), text.size(), oid, 1);
  const std::string_view dotted = text.data();
  for (const OidRange& range : kNewerAlgorithms) {
    if (!dotted.starts_with(range.arc)) continue;
    const uint64_t number = parse_number(dotted.substr(range.arc.size())).value_or(0);
    if (number >= range.first && number <= range.last) return std::string(range.name);
  }
  const int known = OBJ_obj2nid(oid);
  return known != NID_undef ? OBJ_nid2ln(known) : cat("OID ", dotted);
}

std::optional<Error> foreign_curve(const ASN1_OBJECT* curve) {
  const std::string der = to_der(i2d_ASN1_OBJECT, curve);
  if (std::ranges::count(key_types(), der, &KeyType::parameters) > 0) return std::nullopt;
  return not_offered("curve", name_of_oid(curve));
}

Elements elements_of(std::string_view der) {
  const uint8_t* cursor = byte_data(der);
  return Elements(d2i_ASN1_SEQUENCE_ANY(nullptr, &cursor, std::ssize(der)));
}

}  // namespace

// OpenSSL 3.0 refuses the public key that version 2 appends, so all that is optional is cut off.
KeyInfo parse_key_info(std::string_view der) {
  const Elements elements = elements_of(der);
  if (!elements) return nullptr;
  while (sk_ASN1_TYPE_num(elements.get()) > kLeadingElements) {
    ASN1_TYPE_free(sk_ASN1_TYPE_pop(elements.get()));
  }
  uint8_t* shortened = nullptr;
  const int size = i2d_ASN1_SEQUENCE_ANY(elements.get(), &shortened);
  if (size <= 0) return nullptr;
  const uint8_t* cursor = shortened;
  KeyInfo info(d2i_PKCS8_PRIV_KEY_INFO(nullptr, &cursor, size));
  OPENSSL_clear_free(shortened, size);
  return info;
}

std::optional<Error> foreign_type_of_key_info(const PKCS8_PRIV_KEY_INFO* info) {
  const X509_ALGOR* identifier = nullptr;
  PKCS8_pkey_get0(nullptr, nullptr, nullptr, &identifier, info);
  const ASN1_OBJECT* oid = identifier->algorithm;
  const std::string der = to_der(i2d_ASN1_OBJECT, oid);
  const auto is_its = [&](const KeyType& type) { return type.algorithm.oid == der; };
  if (OBJ_obj2nid(oid) != NID_rsassaPss && std::ranges::none_of(key_types(), is_its)) {
    return not_offered("algorithm", name_of_oid(oid));
  }
  const ASN1_TYPE* parameter = identifier->parameter;
  if (parameter == nullptr || parameter->type != V_ASN1_OBJECT) return std::nullopt;
  return foreign_curve(parameter->value.object);
}

std::optional<Error> foreign_type_of_sec1(std::string_view der) {
  const Elements elements = elements_of(der);
  if (!elements || sk_ASN1_TYPE_num(elements.get()) < kLeadingElements) return std::nullopt;
  const ASN1_TYPE* tagged = sk_ASN1_TYPE_value(elements.get(), 2);
  if (sk_ASN1_TYPE_value(elements.get(), 1)->type != V_ASN1_OCTET_STRING ||
      tagged->type != V_ASN1_OTHER) {
    return std::nullopt;
  }
  constexpr int kHeaderSize = 2;  // of the tag [0] around the curve's OID
  const int size = ASN1_STRING_length(tagged->value.asn1_string) - kHeaderSize;
  if (size <= 0) return std::nullopt;
  const uint8_t* cursor = ASN1_STRING_get0_data(tagged->value.asn1_string) + kHeaderSize;
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> curve(d2i_ASN1_OBJECT(nullptr, &cursor, size));
  return curve ? foreign_curve(curve.get()) : std::nullopt;
}

}  // namespace pudica
