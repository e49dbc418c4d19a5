// The store's MACs, made with OpenSSL by a process that has the master key in the clear.
#pragma once

#include "shared/secrets/secret.h"
#include "store/core/authenticator.h"

namespace pudica::unseal {

// It takes no part in a rotation: that is the engine's work.
class PlainHolder : public store::MasterKeyHolder {
 public:
  static Result<PlainHolder> of(std::string_view master_key);

  Result<std::vector<std::string>> mac(Inputs inputs, std::string_view next_master) override;
  Result<std::vector<bool>> check_mac(Inputs inputs) override;
  Result<std::vector<std::string>> reseal(Inputs records, std::string_view next_master) override;

 private:
  explicit PlainHolder(Secret mac_key) : mac_key_(std::move(mac_key)) {}

  Secret mac_key_;
};

}  // namespace pudica::unseal
