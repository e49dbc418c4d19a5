// The head of a store that one process has to itself. It is current only if the anchor names it, or
// if it is the anchor's successor.
#pragma once

#include "store/anchors/anchored_head.h"

namespace pudica::store {

class LocalHead final : public AnchoredHead {
 public:
  using AnchoredHead::AnchoredHead;

  Result<> void_stray_head(const Authenticator& authenticator) override;
  Result<Writes> hand_over(const Header& /*next*/,
                           const Authenticator& /*current*/) const override {
    return Writes();
  }

 private:
  [[nodiscard]] uint64_t known_generation() const override { return anchor_record().generation; }
  [[nodiscard]] Result<> check_anchor() const override;
  [[nodiscard]] Result<> authenticate_anchor(const Authenticator& authenticator) const override;
  Result<> commit(uint64_t generation, const std::string& next_head, Writes writes) override;
  [[nodiscard]] std::string space_prefix() const override { return ""; }
};

}  // namespace pudica::store
