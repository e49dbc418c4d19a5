// Splits a secret, writes and reads the shares and combines them, with all of it marked undefined
// for Valgrind. With an argument it also looks a secret up in a table, as the control.
#include <valgrind/memcheck.h>

#include <array>
#include <vector>

#include "unseal/base32.h"
#include "unseal/shamir.h"

using pudica::Secret;
using namespace pudica::unseal;

int main(int argc, char** /*argv*/) {
  constexpr size_t kSize = 35;
  constexpr size_t kDigits = kSize * 8 / kDigitBits;
  std::vector<Secret> coefficients;
  for (size_t degree = 0; degree < 3; ++degree) {
    Secret& coefficient = coefficients.emplace_back(kSize);
    for (size_t i = 0; i < kSize; ++i) coefficient.data()[i] = 101 * degree + 37 * i;
    VALGRIND_MAKE_MEM_UNDEFINED(coefficient.data(), kSize);
  }

  std::vector<Point> points;
  for (const uint8_t x : {1, 7, 32}) {
    Secret text;
    write_base32(evaluate(coefficients, x).span(), kDigits, text);
    VALGRIND_MAKE_MEM_UNDEFINED(text.data(), text.size());
    points.push_back({x, Secret(kSize)});
    Base32Counts counts = read_base32(text.view(), kDigits, points.back().y.span());
    VALGRIND_MAKE_MEM_DEFINED(&counts, sizeof counts);
    if (counts.digits != kDigits || counts.strays != 0) return 1;
  }
  Secret secret = interpolate(points);

  static std::array<volatile uint8_t, 256> table{};
  if (argc > 1) table[secret.data()[0]] = 1;
  VALGRIND_MAKE_MEM_DEFINED(secret.data(), kSize);
  VALGRIND_MAKE_MEM_DEFINED(coefficients[0].data(), kSize);
  return secret.view() == coefficients[0].view() ? 0 : 1;
}
