// The head of a store that other nodes write too. It is current if it descends from the newest that
// this node knows: see ancestry.h.
//
// Whoever kept a retired master key can make a head that descends from any other, and a header that
// the operator's secret opens. So a node takes a new master key only on the word of the one that it
// holds, in a handover, or on the operator's, in a root.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "store/anchors/anchored_head.h"
#include "store/backends/shared_backend.h"
#include "store/replication/root.h"

namespace pudica::store {

// What the other nodes have done between two heads.
struct RemoteChanges {
  std::set<RowName> rows;
  bool replaced = false;  // by a rotation or a restore; the new head may be unchecked
};

class ReplicatedHead final : public AnchoredHead {
 public:
  // `backend` is a shared one. The store must descend from `trusted`, whatever an older anchor
  // says.
  ReplicatedHead(std::unique_ptr<Backend> backend, std::unique_ptr<Anchor> anchor,
                 Root trusted = {})
      : AnchoredHead(std::move(backend), std::move(anchor)), trusted_root_(std::move(trusted)) {}

  Result<> publish(Head next, Header next_header, Writes writes,
                   const Authenticator& authenticator) override;
  Result<> anchor_head(const Authenticator& authenticator) override;
  Result<Writes> hand_over(const Header& next, const Authenticator& current) const override;

  // Moves on to another node's head. With no authenticator it checks nothing, and returns nothing.
  Result<std::optional<RemoteChanges>> fast_forward(const SharedBackend::State& newest,
                                                    const Authenticator* authenticator);

  [[nodiscard]] SharedBackend& shared_backend() const { return *backend().shared(); }

 private:
  [[nodiscard]] uint64_t known_generation() const override;
  [[nodiscard]] Result<> check_anchor() const override;
  [[nodiscard]] Result<> authenticate_anchor(const Authenticator& authenticator) const override;
  Result<> commit(uint64_t generation, const std::string& next_head, Writes writes) override;
  [[nodiscard]] std::string space_prefix() const override;

  [[nodiscard]] Root root() const { return root_of(head().generation, stored_head(), header()); }
  [[nodiscard]] Root anchored_root() const;
  [[nodiscard]] Root newest_known() const;
  [[nodiscard]] Result<> check_descent() const;
  [[nodiscard]] Result<> check_master_key(const Authenticator& authenticator) const;
  Result<> accept_handover(View& view, const Header& next, const Authenticator& authenticator);
  [[nodiscard]] Error not_descended(const Root& known, uint64_t found) const;
  [[nodiscard]] Error unknown_master_key() const;

  const Root trusted_root_;
  Root seen_;  // the newest authentic head of this run: it outlasts a seal and a failing anchor
  std::set<std::string> refused_heads_;  // digests of this head's successors that etcd turned down
};

// Another node's commit came first.
Error head_moved();

}  // namespace pudica::store
