#include <future>
#include <latch>

#include "signer/backend.h"
#include "signer/cpus.h"
#include "unit/daemon/rig.h"

namespace pudica {
namespace {

using std::chrono::milliseconds;

class SignerTest : public DaemonTest {
 protected:
  // The future is the reason code of the order's last task.
  Result<std::future<std::string>> submit(
      const std::string& client, size_t count, const Patience& patience = {},
      const std::function<void()>& on_worker = [] {}) {
    const auto order = std::make_shared<Order>();
    order->client = client;
    order->patience = patience;
    order->tasks.assign(count, {PUDICA_ECDSA, key_.sealed, std::string(32, 'x')});
    const auto promise = std::make_shared<std::promise<std::string>>();
    std::future<std::string> future = promise->get_future();
    order->done = [promise, on_worker](Order& finished) {
      on_worker();
      promise->set_value(outcome(finished.tasks.back().output));
    };
    PUDICA_TRY(one_core_.submit(order));
    return future;
  }

  void stall_worker() {
    stall_ = must(submit("stall", 1, {}, [this] {
      stalled_.count_down();
      released_.wait();
    }));
    stalled_.wait();
  }

  const keys::Key key_ = create("key");
  std::latch stalled_{1};
  std::latch released_{1};
  std::future<std::string> stall_;
  Signer one_core_{*helper_, {allowed_cpus()[0]}, milliseconds(50)};
};

TEST_F(SignerTest, ExpiredAndCancelledOrdersAreNotComputed) {
  stall_worker();
  const auto cancelled = std::make_shared<std::atomic<bool>>(false);
  auto expired = must(submit("a", 5, {.deadline = Clock::now() + milliseconds(1)}));
  auto dropped = must(submit("b", 5, {.cancelled = cancelled}));
  auto wanted = must(submit("c", 5));
  *cancelled = true;
  std::this_thread::sleep_for(milliseconds(5));
  EXPECT_GE(one_core_.longest_stall(), milliseconds(5));
  released_.count_down();
  EXPECT_EQ(expired.get(), "DEADLINE_EXCEEDED");
  EXPECT_EQ(dropped.get(), "CANCELLED");
  EXPECT_EQ(wanted.get(), "OK");
  EXPECT_EQ(one_core_.cores()[0].operations, 1U + 5U);
}

TEST_F(SignerTest, AFloodIsShedAndANewcomerGoesAheadOfIt) {
  stall_worker();
  const auto cancelled = std::make_shared<std::atomic<bool>>(false);
  auto flood = must(submit("flood", 8000, {.cancelled = cancelled}));
  EXPECT_EQ(outcome(submit("flood", 1)), "OVERLOADED");
  auto newcomer = must(submit("newcomer", 1, {}, [&] { *cancelled = true; }));
  released_.count_down();
  EXPECT_EQ(newcomer.get(), "OK");
  EXPECT_EQ(flood.get(), "CANCELLED");
  EXPECT_LE(one_core_.cores()[0].operations, 1 + Helper::kMaxBatch);
}

TEST(Transactions, TsxOnIsAdvisedOnlyWhereItIsSafe) {
  const auto advice = [](const char* taa, bool virtualized = false) {
    return explain_missing_transactions({.taa = taa, .intel = true, .virtualized = virtualized});
  };
  EXPECT_TRUE(advice("Not affected\n").ends_with("tsx=on would help"));
  for (const char* taa : {"Mitigation: TSX disabled\n", "Vulnerable\n", ""}) {
    EXPECT_NE(advice(taa).find("do not boot with tsx=on"), std::string::npos) << taa;
  }
  EXPECT_NE(advice("Not affected\n", true).find("only if"), std::string::npos);
  EXPECT_TRUE(explain_missing_transactions({}).ends_with("tsx=on would not help"));
}

}  // namespace
}  // namespace pudica
