#include "pkcs11/token/public_key.h"

#include <openssl/asn1.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {
namespace {

using namespace std::string_view_literals;

constexpr std::array<Curve, 2> kCurves = {{
    {"p256", "P-256", "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"sv, 32},
    {"p384", "P-384", "\x06\x05\x2b\x81\x04\x00\x22"sv, 48},
}};
constexpr std::string_view kRsaEncryption = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01";
constexpr size_t kShortestModulus = 32;  // It has room for the padding of PKCS#1 v1.5.

struct Element {
  std::string_view whole;
  std::string_view content;
};

// The elements that follow each other in `der`, or none if it is malformed.
std::vector<Element> elements_of(std::string_view der) {
  constexpr int kMalformed = 0x80;
  std::vector<Element> elements;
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

std::vector<Element> members_of(std::string_view sequence) {
  const std::vector<Element> outer = elements_of(sequence);
  return outer.size() == 1 ? elements_of(outer[0].content) : std::vector<Element>();
}

}  // namespace

const Curve* find_curve(std::string_view parameters) {
  const auto* curve = std::ranges::find(kCurves, parameters, &Curve::parameters);
  return curve != kCurves.end() ? curve : nullptr;
}

std::string_view without_leading_zeros(std::string_view number) {
  return number.substr(std::min(number.find_first_not_of('\0'), number.size()));
}

size_t PublicKey::modulus_bits() const {
  return 8 * modulus.size() - std::countl_zero(static_cast<uint8_t>(modulus[0]));
}

std::optional<PublicKey> parse_public_key(std::string_view subject_public_key_info) {
  const std::vector<Element> info = members_of(subject_public_key_info);
  if (info.size() != 2 || info[1].content.empty()) return std::nullopt;
  const std::vector<Element> algorithm = elements_of(info[0].content);
  const std::string_view key = info[1].content.substr(1);  // After the count of unused bits.
  if (algorithm.size() != 2) return std::nullopt;

  if (const Curve* curve = find_curve(algorithm[1].whole)) {
    if (key.empty() || key.size() > 2 * curve->size + 1) return std::nullopt;
    return PublicKey{.curve = curve, .point = std::string(key)};
  }
  const std::vector<Element> numbers = members_of(key);
  if (algorithm[0].whole != kRsaEncryption || numbers.size() != 2) return std::nullopt;
  PublicKey rsa{.modulus = std::string(without_leading_zeros(numbers[0].content)),
                .exponent = std::string(without_leading_zeros(numbers[1].content))};
  if (rsa.modulus.size() < kShortestModulus) return std::nullopt;
  return rsa;
}

std::optional<CertificateFields> parse_certificate(std::string_view der) {
  const std::vector<Element> certificate = members_of(der);
  if (certificate.size() != 3) return std::nullopt;
  const std::vector<Element> fields = elements_of(certificate[0].content);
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
