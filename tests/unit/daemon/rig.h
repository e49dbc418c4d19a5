// A daemon without its transport: the real store, engine, audit log and policy, in a fresh folder.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <optional>

#include "admin/master_key.h"
#include "policy/caller_resolver.h"
#include "policy/key_manager.h"
#include "policy/key_operations.h"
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
  uint64_t engine_jobs();

  std::filesystem::path folder_;
  policy::CallerResolver resolver_;
  observe::Metrics metrics_;
  std::unique_ptr<store::Store> store_;
  keys::Catalog catalog_;
  Clock::duration steady_shift_{0};  // These two move the clocks of approvals.
  int64_t wall_shift_ = 0;
  policy::ApprovalGate gate_;
  std::unique_ptr<Helper> helper_;
  Signer signer_;
  admin::MasterKey master_key_;
  std::unique_ptr<observe::AuditLog> audit_;
  keys::Factory factory_;
  policy::Quotas quotas_;
  policy::CallRecorder recorder_;
  policy::KeyOperations operations_;
  policy::KeyManager manager_;
};

}  // namespace pudica
