// The store's MACs and resealing, done by the engine.
#pragma once

#include "signer/signer.h"
#include "store/core/authenticator.h"

namespace pudica::admin {

class EngineHolder : public store::MasterKeyHolder {
 public:
  explicit EngineHolder(Signer& signer) : signer_(signer) {}

  Result<std::vector<std::string>> mac(Inputs inputs, std::string_view next_master) override;
  Result<std::vector<bool>> check_mac(Inputs inputs) override;
  Result<std::vector<std::string>> reseal(Inputs records, std::string_view next_master) override;

 private:
  Signer& signer_;
};

}  // namespace pudica::admin
