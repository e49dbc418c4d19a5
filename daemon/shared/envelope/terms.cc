#include "shared/envelope/terms.h"

#include <algorithm>

#include "shared/base/key_id.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

constexpr uint32_t kTermsVersion = 1;
constexpr uint32_t kRecoveryTermsVersion = 2;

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
  const bool recovers = !terms.recovery.empty();
  const TermsStart start{recovers ? kRecoveryTermsVersion : kTermsVersion,
                         terms.allowed,
                         terms.rate,
                         terms.burst,
                         terms.in_flight,
                         terms.daily};
  return cat(as_view(&start, sizeof start), terms.id, std::string(recovers ? 1 : 0, '\0'),
             terms.recovery);
}

std::optional<Terms> decode_terms(std::string_view bytes) {
  TermsStart start{};
  bytes.copy(reinterpret_cast<char*>(&start), sizeof start);
  if (bytes.size() < sizeof start) return std::nullopt;
  bytes.remove_prefix(sizeof start);
  const size_t id_size = start.version == kTermsVersion ? bytes.size() : bytes.find('\0');
  const bool recovers = start.version == kRecoveryTermsVersion && id_size < bytes.size();
  if (start.version != kTermsVersion && !recovers) return std::nullopt;
  return Terms{std::string(bytes.substr(0, id_size)),
               start.allowed,
               start.rate,
               start.burst,
               start.in_flight,
               start.daily,
               std::string(recovers ? bytes.substr(id_size + 1) : "")};
}

}  // namespace pudica
