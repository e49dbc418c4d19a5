// All the layers at once, from many threads. `tests/run --all` also runs this under TSan.
#include <thread>

#include "shared/base/text.h"
#include "unit/daemon/rig.h"

namespace pudica {
namespace {

class ConcurrencyTest : public DaemonTest {
 protected:
  void meanwhile(std::function<void()> work) {
    background_.emplace_back([work = std::move(work)](const std::stop_token& stop) {
      while (!stop.stop_requested()) work();
    });
  }

  std::vector<std::jthread> background_;
};

TEST_F(ConcurrencyTest, AnAcknowledgedChangeIsSeenAtOnceWhileOthersKeepTheCacheHot) {
  create("key");
  for (int i = 0; i < 3; ++i) meanwhile([this] { sign({"key"}); });
  for (int round = 0; round < 40; ++round) {
    const bool disabled = round % 2 == 0;
    policy::Attempt call = attempt();
    must(manager_.set_disabled(call, {"key"}, disabled));
    ASSERT_EQ(sign({"key"}), disabled ? "KEY_DISABLED" : "OK");
  }
}

TEST_F(ConcurrencyTest, SigningByLabelNeverFailsWhileTheLabelMoves) {
  create("a", {.label = "live"});
  create("b");
  for (int i = 0; i < 3; ++i) meanwhile([this] { EXPECT_EQ(sign({"live", true}), "OK"); });
  for (int round = 0; round < 100; ++round) {
    policy::Attempt call = attempt();
    must(manager_.update(call, {round % 2 == 0 ? "b" : "a"}, {.label = "live"}, true));
  }
}

TEST_F(ConcurrencyTest, EverythingAtOnceAndThenASeal) {
  create("steady", {.rate = 1e6, .in_flight = 100, .daily = 100000});
  const auto unless_sealed = [](const std::string& reason) {
    EXPECT_TRUE(reason == "OK" || reason == "SEALED") << reason;
  };
  for (int i = 0; i < 2; ++i) meanwhile([&] { unless_sealed(sign({"steady"})); });
  meanwhile([&] {
    policy::Attempt call = attempt();
    unless_sealed(outcome(manager_.list(call, "", 10)));
    resolver_.configure({std::make_shared<policy::Rules>(*resolver_.settings().rules)});
    EXPECT_FALSE(metrics_.samples().empty() || signer_.cores().empty());
  });
  for (int round = 0; round < 20; ++round) {
    const keys::Key key = create(cat("brief-", round % 3));
    EXPECT_EQ(sign({key.id, false, key.uid}), "OK");
    policy::Attempt call = attempt();
    must(manager_.remove(call, {key.id}, true));
  }
  must(master_key_.seal(0));
  EXPECT_EQ(sign({"steady"}), "SEALED");
  background_.clear();
}

}  // namespace
}  // namespace pudica
