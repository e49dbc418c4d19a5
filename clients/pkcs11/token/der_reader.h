// Takes DER apart. OpenSSL's decoders take most of a millisecond for a key, which is too long when
// a program lists thousands.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pudica::pkcs11 {

struct DerElement {
  std::string_view whole;
  std::string_view content;
};

// The elements that follow each other in `der`, or none if it is malformed.
std::vector<DerElement> elements_of(std::string_view der);
std::vector<DerElement> members_of(std::string_view sequence);

// The standard wraps a curve's point in one.
std::string octet_string(std::string_view content);

}  // namespace pudica::pkcs11
