#include "shared/envelope/terms.h"

#include <algorithm>

#include "shared/base/key_id.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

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
  if (is_key_id(id)) return {};
  return Error{Category::kInvalidArgument, "BAD_KEY_ID",
               cat(quote(id), " is no key ID: use 1 to ", kMaxKeyIdSize,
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
