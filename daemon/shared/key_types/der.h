// The little DER that keys and signatures need. OpenSSL's encoders take a hundred times longer than
// a lookup in the store. Numbers are big-endian and unsigned.
#pragma once

#include <string>
#include <string_view>

namespace pudica::der {

std::string_view without_leading_zeros(std::string_view number);

std::string integer(std::string_view number);
std::string bit_string(std::string_view bytes);
std::string sequence(std::string_view contents);

// The Ecdsa-Sig-Value of r and s, which have half of the bytes each, and at most 126.
std::string ecdsa_signature(std::string r_and_s);
// The most that it adds, on any of our curves.
inline constexpr size_t kEcdsaFraming = 9;

}  // namespace pudica::der
