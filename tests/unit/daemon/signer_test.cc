#include <future>
#include <latch>

#include "shared/base/cpus.h"
#include "shared/envelope/envelope.h"
#include "shared/key_types/table.h"
#include "signer/backend.h"
#include "unit/daemon/rig.h"

namespace pudica {
namespace {

using std::chrono::milliseconds;

class SignerTest : public DaemonTest {
 protected:
  // The future is the reason code of the batch's last task.
  Result<std::future<std::string>> submit(
      const std::string& client, size_t count, const Deadline& deadline = {},
      const std::function<void()>& on_worker = [] {}) {
    const auto batch = latest_ = std::make_shared<Batch>();
    batch->client = client;
    batch->deadline = deadline;
    batch->tasks.assign(count, {PUDICA_ECDSA, key_.sealed, std::string(32, 'x')});
    const auto promise = std::make_shared<std::promise<std::string>>();
    std::future<std::string> future = promise->get_future();
    batch->done = [promise, on_worker](Batch& finished) {
      on_worker();
      promise->set_value(outcome(finished.tasks.back().output));
    };
    PUDICA_TRY(one_core_.submit(batch));
    return future;
  }

  void stall_worker() {
    stall_ = must(submit("stall", 1, {}, [this] {
      stalled_.count_down();
      released_.wait();
    }));
    stalled_.wait();
  }

  // What `stop` makes of a signature with "key" that is waiting for the worker.
  std::string sign_across(const std::function<void()>& stop) {
    policy::KeyOperations usage(catalog_, quotas_, gate_, one_core_, recorder_, true);
    const policy::Use use{std::make_shared<keys::KeyRef>(keys::KeyRef{"key"}),
                          keys::SignRequest{.kind = keys::InputKind::kData}};
    const auto reason = std::make_shared<std::promise<std::string>>();
    stall_worker();
    usage.perform(attempt(), {&use, 1}, {}, [reason](const auto& answers) {
      reason->set_value(answers.ok() ? outcome(answers->front().output) : outcome(answers));
    });
    EXPECT_EQ(one_core_.queue_depth(), 1U);
    stop();
    released_.count_down();
    return reason->get_future().get();
  }

  std::shared_ptr<Batch> latest_;
  policy::Attempt call_ = attempt();
  const keys::Key key_ = create("key");
  std::latch stalled_{1};
  std::latch released_{1};
  std::future<std::string> stall_;
  Signer one_core_{*helper_, {allowed_cpus()[0]}, milliseconds(50)};
};

TEST_F(SignerTest, ExpiredAndCancelledBatchesAreNotComputed) {
  stall_worker();
  const auto cancelled = std::make_shared<std::atomic<bool>>(false);
  auto expired = must(submit("a", 5, {.time = Clock::now() + milliseconds(1)}));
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

TEST_F(SignerTest, WhoeverIsOvertakenForMostOfTheirTimeIsShedBeforeItEnds) {
  using std::chrono::hours;
  stall_worker();
  auto overtaken = must(submit("a", 1, {.time = Clock::now() + hours(1)}));
  latest_->submitted -= hours(4);
  auto patient = must(submit("a", 1, {.time = Clock::now() + hours(1)}));
  latest_->submitted -= hours(2);
  released_.count_down();
  EXPECT_EQ(overtaken.get(), "OVERLOADED");
  EXPECT_EQ(patient.get(), "OK");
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
  EXPECT_LE(one_core_.cores()[0].operations, 1 + Helper::kMaxJobs);
}

TEST_F(SignerTest, ANewcomerGoesAheadOfImportsToo) {
  constexpr size_t kImports = 4;
  keys::Factory factory(*store_, one_core_, false);
  const Pkey key = must(generate_key("p256"));
  const std::string envelope =
      must(write_envelope(key.get(), store_->summary().import_public_key, nullptr));
  stall_worker();
  std::vector<std::jthread> imports;
  imports.reserve(kImports);
  for (size_t i = 0; i < kImports; ++i) {
    imports.emplace_back([&] {
      // On a slow machine the proof that follows the unwrapping may be shed.
      const std::string result = outcome(factory.unwrap(envelope));
      EXPECT_TRUE(result == "OK" || result == "OVERLOADED") << result;
    });
  }
  while (one_core_.queue_depth() < kImports) std::this_thread::sleep_for(milliseconds(1));

  uint64_t operations = 0;
  auto newcomer =
      must(submit("newcomer", 1, {}, [&] { operations = one_core_.cores()[0].operations; }));
  released_.count_down();
  EXPECT_EQ(newcomer.get(), "OK");
  EXPECT_LE(operations, 3U) << "the stall, one import at most, and the newcomer";
}

TEST_F(SignerTest, DisablingAKeyRecallsWhatIsQueued) {
  const auto disable = [&] {
    must(manager_.update(call_, {"key"}, {.label = "out of the cache"}, false));
    must(manager_.set_disabled(call_, {"key"}, true));
  };
  EXPECT_EQ(sign_across(disable), "KEY_DISABLED");
  must(manager_.set_disabled(call_, {"key"}, false));
  EXPECT_EQ(sign({"key"}), "OK");
}

TEST_F(SignerTest, DeletingAKeyRecallsWhatIsQueued) {
  EXPECT_EQ(sign_across([&] { must(manager_.remove(call_, {"key"}, false)); }), "KEY_DELETED");
}

TEST_F(SignerTest, DestroyingAKeyRecallsWhatIsQueuedAndSparesItsHeir) {
  const auto replace = [&] {
    must(manager_.remove(call_, {"key"}, true));
    create("key");
    EXPECT_EQ(outcome(catalog_.check_standing(*must(catalog_.by_id("key")))), "OK");
  };
  EXPECT_EQ(sign_across(replace), "KEY_NOT_FOUND");
}

TEST_F(SignerTest, OtherChangesRecallNothing) {
  const auto change = [&] {
    must(manager_.update(call_, {"key"}, {.label = "new", .rate = 5}, false));
    must(manager_.set_disabled(call_, {create("other").id}, true));
  };
  EXPECT_EQ(sign_across(change), "OK");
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
