#include "unseal/slot_secret.h"

#include "shared/base/text.h"

namespace pudica::unseal {

std::string describe_opening(const Opening& opening) {
  std::vector<std::string> shares;
  shares.reserve(opening.shares.size());
  for (const auto& [number, uid] : opening.shares) {
    shares.push_back(cat(number, uid ? cat(" (uid:", *uid, ")") : ""));
  }
  return cat("slot ", quote(opening.slot), shares.empty() ? "" : ", shares ", join(shares, ", "));
}

}  // namespace pudica::unseal
