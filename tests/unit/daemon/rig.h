// A daemon without its transport: the real store, engine, audit log and policy, in a fresh folder.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <optional>

#include "keys/master_key.h"
#include "policy/gate.h"
#include "policy/management.h"
#include "policy/usage.h"
#include "unit/store/rig.h"

namespace pudica {

using store::test::must;
using store::test::outcome;

class DaemonTest : public testing::Test {
 protected:
  DaemonTest();
  ~DaemonTest() override;

  // By a caller who has every role.
  policy::Attempt attempt();
  keys::Key create(const std::string& id, const keys::Edit& settings = {});
  // Returns the reason code, or "OK".
  std::string sign(const keys::KeyRef& key);

  std::filesystem::path folder_;
  policy::Gate gate_;
  observe::Metrics metrics_;
  std::unique_ptr<store::Store> store_;
  keys::Catalog catalog_;
  std::unique_ptr<Helper> helper_;
  Signer signer_;
  keys::MasterKey master_key_;
  std::unique_ptr<observe::AuditLog> audit_;
  keys::Factory factory_;
  policy::Quotas quotas_;
  policy::Witness witness_;
  policy::Usage usage_;
  policy::Management management_;
};

}  // namespace pudica
