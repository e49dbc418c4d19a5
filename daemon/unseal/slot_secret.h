// What opens a slot, and the one way in which any work asks for it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"
#include "shared/secrets/secret.h"

namespace pudica::unseal {

struct GivenShare {
  uint32_t number = 0;
  std::optional<uint32_t> uid;  // of a holder who gave it from their own login
};

// What the audit log is told of a slot's opening. None of it is secret.
struct Opening {
  std::string slot;
  std::vector<GivenShare> shares;
};

// "slot 'passphrase'", or "slot 'shares', shares 1 (uid:1001), 3 (uid:1003), 4"
std::string describe_opening(const Opening& opening);

struct SlotSecret {
  Secret secret;                   // a passphrase, a recovery key, or what shares combine to
  std::vector<GivenShare> shares;  // in that last case
};

// Given the encoded header that is to be opened, by which it can judge each share. It is asked
// once, and only after the checks that need no secret.
using AskSecret = std::function<Result<SlotSecret>(std::string_view header)>;

}  // namespace pudica::unseal
