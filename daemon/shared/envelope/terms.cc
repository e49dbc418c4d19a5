#include "shared/envelope/terms.h"

#include <algorithm>
#include <cctype>

#include "shared/base/text.h"

namespace pudica {
namespace {

constexpr size_t kMaxIdSize = 63;
constexpr uint32_t kTermsVersion = 1;

struct TermsStart {
  uint32_t version;
  uint32_t allowed;
  double rate;
  uint32_t burst;
  uint32_t in_flight;
  uint64_t daily;
};
static_assert(sizeof(TermsStart) == 32);

}  // namespace

Result<> check_key_id(std::string_view id) {
  const auto alphanumeric = [](unsigned char c) { return c < 0x80 && std::isalnum(c) != 0; };
  const auto fits = [&](char c) { return alphanumeric(c) || c == '.' || c == '_' || c == '-'; };
  if (!id.empty() && id.size() <= kMaxIdSize && alphanumeric(id[0]) &&
      std::ranges::all_of(id, fits)) {
    return {};
  }
  return Error{Category::kInvalidArgument, "BAD_KEY_ID",
               cat(quote(id), " is no key ID: use 1 to ", kMaxIdSize,
                   " letters, digits, '.', '_' or '-', with a letter or digit first")};
}

std::string encode_terms(const Terms& terms) {
  const TermsStart start{kTermsVersion, terms.allowed,   terms.rate,
                         terms.burst,   terms.in_flight, terms.daily};
  return cat(as_view(&start, sizeof start), terms.id);
}

std::optional<Terms> decode_terms(std::string_view bytes) {
  TermsStart start{};
  bytes.copy(reinterpret_cast<char*>(&start), sizeof start);
  if (bytes.size() < sizeof start || start.version != kTermsVersion) return std::nullopt;
  return Terms{std::string(bytes.substr(sizeof start)),
               start.allowed,
               start.rate,
               start.burst,
               start.in_flight,
               start.daily};
}

}  // namespace pudica
