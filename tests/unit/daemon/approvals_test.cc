// The time of approvals, under clocks that jump, and what a key without a rule pays.
#include "keys/import_rules.h"
#include "policy/approval_manager.h"
#include "unit/daemon/rig.h"

namespace pudica {
namespace {

class ApprovalsTest : public DaemonTest {
 protected:
  ApprovalsTest() {
    const policy::ApprovalRule rule{{{"root"}}, keys::kAllActions, {{"uid:1"}}, 1};
    resolver_.configure(
        {std::make_shared<policy::Rules>(policy::Rules{.owner = 0, .approvals = {rule}})});
    create("root");
  }

  std::string ask() {
    policy::Attempt call = attempt();
    return must(approvals_.request(call, {"root"}, {.uses = 100, .minutes = 10}, "")).approval.id;
  }

  std::string grant(const std::string& id) {
    policy::Attempt call{"Test", resolver_.identify({.uid = 1})};
    return outcome(approvals_.grant(call, id));
  }

  void pass(int steady_minutes, int wall_minutes) {
    steady_shift_ += std::chrono::minutes(steady_minutes);
    wall_shift_ += int64_t{60} * wall_minutes;
  }

  policy::ApprovalManager approvals_{gate_, catalog_, quotas_, *audit_};
};

TEST_F(ApprovalsTest, AWindowRunsFromItsLastGrant) {
  const std::string id = ask();
  pass(600, 600);
  EXPECT_EQ(grant(id), "OK");
  pass(9, 9);
  EXPECT_EQ(grant(id), "OK");  // A repeat gains no time.
  EXPECT_EQ(sign({"root"}), "OK");
  pass(1, 1);
  EXPECT_EQ(sign({"root"}), "APPROVAL_REQUIRED");
}

TEST_F(ApprovalsTest, EitherClockAloneEndsAWindow) {
  for (const auto& [steady, wall] : {std::pair{5, -600}, {0, 5}}) {
    EXPECT_EQ(grant(ask()), "OK");
    pass(steady, wall);
    EXPECT_EQ(sign({"root"}), "OK");
    pass(steady, wall);
    EXPECT_EQ(sign({"root"}), "APPROVAL_REQUIRED");
  }
}

TEST_F(ApprovalsTest, ARestartGivesNoTimeBackToAClockThatWasSetBack) {
  EXPECT_EQ(grant(ask()), "OK");
  pass(8, -600);
  must(approvals_.tend());

  // The store keeps telling it of changes, so nothing may be stored once it is gone.
  const Clocks clocks{[this] { return Clock::now() + steady_shift_; },
                      [this] { return unix_seconds() + wall_shift_; }};
  keys::ApprovalBook restarted(*store_, clocks);
  const keys::ApprovalPointer approval = must(restarted.read()).at(0);
  EXPECT_EQ(restarted.state_of(*approval), keys::ApprovalState::kOpen);
  pass(2, 0);
  EXPECT_EQ(restarted.state_of(*approval), keys::ApprovalState::kExpired);
}

TEST_F(ApprovalsTest, RightClocksCostNoCommitAndAnEndedApprovalGoesAfterADay) {
  const std::string id = ask();
  must(approvals_.tend());
  const uint64_t commits = store_->counters().commits;
  for (int hour = 1; hour < 24; ++hour) {
    pass(60, 60);
    must(approvals_.tend());
  }
  EXPECT_EQ(store_->counters().commits, commits);
  pass(60, 60);
  EXPECT_EQ(grant(id), "APPROVAL_ENDED");
  must(approvals_.tend());
  EXPECT_EQ(store_->count(store::Kind::kApproval), 1U);
  pass(24 * 60, 0);
  must(approvals_.tend());
  EXPECT_EQ(store_->count(store::Kind::kApproval), 0U);
}

TEST_F(ApprovalsTest, AKeyWithoutARuleNeitherWaitsNorTouchesTheStore) {
  create("free");
  EXPECT_EQ(grant(ask()), "OK");
  // Reading a row has the engine check it, so a read would be one more job.
  const auto jobs_for = [this](const std::string& id) {
    EXPECT_EQ(sign({id}), "OK");
    const uint64_t before = engine_jobs();
    EXPECT_EQ(sign({id}), "OK");
    return engine_jobs() - before;
  };
  const auto is_ready = [this](const std::string& id) {
    const policy::Use use{std::make_shared<keys::KeyRef>(keys::KeyRef{id}), keys::SignRequest()};
    return operations_.is_ready(*attempt().caller, {&use, 1});
  };
  EXPECT_EQ(jobs_for("free"), 1U);
  EXPECT_TRUE(is_ready("free"));
  EXPECT_GT(jobs_for("root"), 1U);
  EXPECT_FALSE(is_ready("root"));
}

TEST_F(ApprovalsTest, AReloadInTheMiddleOfACallFreesNoTwin) {
  const std::string fingerprint = keys::fingerprint_of(must(catalog_.by_id("root"))->public_key);
  must(gate_.guarded().update());
  policy::Rules rules = *resolver_.settings().rules;
  rules.approvals[0].keys.push_back({"another"});
  resolver_.configure({std::make_shared<policy::Rules>(rules)});
  EXPECT_TRUE(gate_.guarded().cover_so_far("twin", fingerprint, keys::kAllActions).rules.empty());
  EXPECT_EQ(must(gate_.guarded().cover_of("twin", fingerprint, keys::kAllActions)).rules.size(),
            1U);
}

}  // namespace
}  // namespace pudica
