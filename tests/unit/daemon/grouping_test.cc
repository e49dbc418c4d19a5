#include "signer/grouping.h"

#include <future>
#include <latch>

#include "shared/base/cpus.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"
#include "unit/daemon/rig.h"

namespace pudica {
namespace {

using std::chrono::microseconds;
using Shapes = std::vector<std::vector<int>>;

constexpr size_t kColumns = 8;
constexpr int kP256 = PUDICA_SHAPE_P256;
constexpr int kP384 = PUDICA_SHAPE_P384;

// The real helper, which is said to have eight columns whatever the CPU. It notes what it is given.
class WatchedHelper final : public Helper {
 public:
  explicit WatchedHelper(Helper& real) : real_(real) {}

  Result<> run(size_t core, std::span<pudica_job> jobs,
               std::span<pudica_status> statuses) override {
    std::vector<int>& shapes = groups.emplace_back();
    for (const pudica_job& job : jobs) {
      shapes.push_back(key_type_of_record(as_view(job.key, job.key_size))->shape);
    }
    last_thread = std::this_thread::get_id();
    return real_.run(core, jobs, statuses);
  }
  [[nodiscard]] HelperTraits traits() const override { return {kColumns, true}; }

  Result<> load(int page, std::string_view store, const pudica_master_info& master) override {
    return real_.load(page, store, master);
  }
  Result<> switch_master_key(std::string_view record) override {
    return real_.switch_master_key(record);
  }
  Result<> wipe() override { return real_.wipe(); }
  Result<HelperState> state() override { return real_.state(); }
  Result<pudica_counters> counters(size_t core) override { return real_.counters(core); }

  Shapes groups;
  std::thread::id last_thread;

 private:
  Helper& real_;
};

class GroupingTest : public DaemonTest {
 protected:
  Task task_with_new_key(const std::string& type, size_t input_size, uint64_t cost_ns = 10'000) {
    policy::Attempt call = attempt();
    const keys::Key key = must(manager_.create(call, {.id = cat("k", ++keys_)}, type, {}));
    key.sealed->cost_ns = cost_ns;
    return {key.public_key.type->algorithm.operation, key.sealed, std::string(input_size, '\0')};
  }

  std::shared_ptr<Batch> submit(
      const std::string& client, std::vector<Task> tasks,
      const std::function<void()>& on_done = [] {}) {
    auto batch = std::make_shared<Batch>();
    batch->client = client;
    batch->tasks = std::move(tasks);
    const auto done = std::make_shared<std::promise<void>>();
    unfinished_.push_back(done->get_future());
    batch->done = [done, on_done](Batch&) {
      on_done();
      done->set_value();
    };
    must(one_core_.submit(batch));
    return batch;
  }

  // The groups since the last time, once all that was submitted is done.
  Shapes groups() {
    for (const std::future<void>& future : std::exchange(unfinished_, {})) future.wait();
    return std::exchange(watched_.groups, {});
  }

  // The groups that are made of what `fill` submits while the worker is held up.
  Shapes groups_of(const std::function<void()>& fill) {
    std::latch stalled(1);
    std::latch released(1);
    submit("stall", {task_with_new_key("p256", 32)}, [&] {
      stalled.count_down();
      released.wait();
    });
    stalled.wait();
    watched_.groups.clear();
    fill();
    released.count_down();
    return groups();
  }

  // Runs `read` as a reader on this CPU.
  static void read_on(int cpu, const std::function<void(Signer::Gathering&)>& read) {
    const std::jthread reader([&] {
      must(pin_thread(pthread_self(), cpu));
      Signer::Gathering gathering;
      read(gathering);
    });
  }

  int keys_ = 0;
  const Task p256_ = task_with_new_key("p256", 32);
  const Task p384_ = task_with_new_key("p384", 48);
  std::vector<std::future<void>> unfinished_;
  WatchedHelper watched_{*helper_};
  const int cpu_ = allowed_cpus()[0];
  Signer one_core_{watched_, {cpu_}, std::chrono::minutes(1)};
};

TEST_F(GroupingTest, OneKindIsGatheredFromBatchesCallsKeysAndCallers) {
  const Task other_key = task_with_new_key("p256", 32);
  const Shapes made = groups_of([&] {
    submit("a", {p256_, p384_, p256_, p384_, p384_, p256_});
    for (int i = 0; i < 3; ++i) submit("b", {other_key});
    submit("c", {p384_});
    submit("d", {p256_, other_key});
  });
  EXPECT_EQ(made, (Shapes{std::vector(8, kP256), std::vector(4, kP384)}));
}

TEST_F(GroupingTest, ADamagedKeyFailsItsOwnTaskAlone) {
  std::string record = p256_.key->record;
  record.back() ^= 1;
  Task damaged = p256_;
  damaged.key = std::make_shared<SealedKey>(record);
  const auto batch = submit("a", {p256_, damaged, p256_});
  EXPECT_EQ(groups(), Shapes{std::vector(3, kP256)});
  EXPECT_EQ(outcome(batch->tasks[0].output), "OK");
  EXPECT_EQ(outcome(batch->tasks[1].output), "KEY_DAMAGED");
  EXPECT_EQ(outcome(batch->tasks[2].output), "OK");
}

TEST_F(GroupingTest, ALoneTaskWaitsForNoOther) {
  submit("a", {p256_});
  EXPECT_EQ(groups(), Shapes{{kP256}});
}

TEST_F(GroupingTest, AReaderOnTheCoresCpuComputesWhatArrivedTogether) {
  read_on(cpu_, [&](Signer::Gathering& gathering) {
    for (const char* client : {"a", "b", "c"}) submit(client, {p256_});
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_EQ(one_core_.queue_depth(), 3U);
    gathering.finish();
    EXPECT_FALSE(gathering.holds_work());
    EXPECT_EQ(groups(), Shapes{std::vector(3, kP256)});
    EXPECT_EQ(watched_.last_thread, std::this_thread::get_id());
  });
}

TEST_F(GroupingTest, AReaderThatStaysBusyStillGetsItsWorkDone) {
  for (const int cpu : {cpu_, allowed_cpus().back()}) {
    read_on(cpu, [&](Signer::Gathering& gathering) {
      submit("a", {p256_});
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      gathering.carry_on();
      ASSERT_FALSE(gathering.holds_work());
      EXPECT_EQ(groups(), Shapes{{kP256}});
    });
  }
}

TEST_F(GroupingTest, AReaderHoldsUpNeitherALongTaskNorTheDaemonsOwn) {
  read_on(cpu_, [&](Signer::Gathering& gathering) {
    p384_.key->cost_ns = 2 * kGroupCostNs;
    submit("a", std::vector(kColumns, p384_));
    ASSERT_FALSE(gathering.holds_work());
    EXPECT_EQ(groups(), Shapes{std::vector(kColumns, kP384)});
    EXPECT_NE(watched_.last_thread, std::this_thread::get_id());

    submit("a", {p256_});
    ASSERT_TRUE(gathering.holds_work());
    EXPECT_EQ(outcome(one_core_.run(p384_.operation, p384_.key->record, p384_.input)), "OK");
    gathering.finish();
    EXPECT_EQ(groups(), (Shapes{{kP384}, {kP256}}));
  });
}

TEST_F(GroupingTest, AReaderThatMustWaitLeavesItsWorkToTheWorker) {
  read_on(cpu_, [&](Signer::Gathering& gathering) {
    submit("a", {p256_});
    ASSERT_TRUE(gathering.holds_work());
    Signer::Gathering::let_go();
    ASSERT_FALSE(gathering.holds_work());
    EXPECT_EQ(groups(), Shapes{{kP256}});
    EXPECT_NE(watched_.last_thread, std::this_thread::get_id());
  });
}

TEST_F(GroupingTest, AReaderComputesNoRsaHoweverCheapItSeems) {
  const Task rsa = task_with_new_key("rsa-2048", 256);
  read_on(cpu_, [&](Signer::Gathering& gathering) {
    submit("a", {rsa});
    gathering.finish();
    EXPECT_EQ(groups(), Shapes{{PUDICA_SHAPE_RSA_2048}});
    EXPECT_NE(watched_.last_thread, std::this_thread::get_id());
  });
}

TEST_F(GroupingTest, AGroupIsWholeRunsWithinTheBoundAndLeavesOtherCoresTheirShare) {
  p256_.key->cost_ns = kGroupCostNs / 25;
  EXPECT_EQ(GroupRule(p256_, kColumns, 1000).most(), 24U);
  EXPECT_EQ(GroupRule(p256_, kColumns, 9).most(), 16U);
  EXPECT_EQ(GroupRule(p256_, 1, 1000).most(), 25U);
  p256_.key->cost_ns = 1000;
  EXPECT_EQ(GroupRule(p256_, kColumns, 1000).most(), Helper::kMaxJobs);
  p256_.key->cost_ns = 2 * kGroupCostNs;
  EXPECT_EQ(GroupRule(p256_, kColumns, 1000).most(), kColumns);
  EXPECT_EQ(GroupRule(p256_, 1, 1000).most(), 1U);
}

TEST_F(GroupingTest, ALongMessageGoesAlone) {
  const Task brief = task_with_new_key("ed25519", 34);
  Task lengthy = brief;
  lengthy.input.resize(100'000);
  const Shapes made = groups_of([&] { submit("a", {brief, lengthy, brief, brief}); });
  ASSERT_EQ(made.size(), 2U);
  EXPECT_EQ(made[0].size(), 3U);
}

TEST_F(GroupingTest, ACostIsTheTasksShareOfItsGroupAndOneStallBarelyMovesIt) {
  const auto learn = [&](size_t tasks, microseconds busy, int times) {
    for (int i = 0; i < times; ++i) learn_costs(std::vector(tasks, &p256_), busy);
    return static_cast<double>(cost_ns(p256_)) / 1000;
  };
  p256_.key->cost_ns = 40'000;
  EXPECT_NEAR(learn(1, microseconds(30), 100), 30, 0.1);
  EXPECT_NEAR(learn(24, microseconds(216), 100), 9, 0.1);
  EXPECT_LT(learn(24, microseconds(1'000'000), 1), 13);
  EXPECT_NEAR(learn(1, microseconds(800), 200), 800, 0.1);
}

}  // namespace
}  // namespace pudica
