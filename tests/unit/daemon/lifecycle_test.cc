#include "keys/key_row.h"
#include "shared/base/file.h"
#include "shared/base/text.h"
#include "unit/daemon/rig.h"

namespace pudica {
namespace {

using std::chrono::hours;
using std::chrono::minutes;

constexpr hours kWeek{7 * 24};

class LifecycleTest : public DaemonTest {
 protected:
  void run_for(Clock::duration time, std::initializer_list<keys::Lifecycle*> nodes,
               Clock::duration tick = hours(1)) {
    for (const Clock::time_point end = now_ + time; now_ < end; now_ += tick) {
      for (keys::Lifecycle* node : nodes) must(node->destroy_expired(now_));
    }
  }

  // Ahead of the real one, however slowly the test runs.
  Clock::time_point now_ = Clock::now() + hours(1);
  keys::Lifecycle lifecycle_{*store_, catalog_};
};

TEST_F(LifecycleTest, NeitherItsDateNorMoreNodesShortenAGracePeriod) {
  keys::Lifecycle other_node(*store_, catalog_);
  must(lifecycle_.schedule_destruction({create("behind").id}, 1000));
  must(lifecycle_.schedule_destruction({create("ahead").id}, int64_t{1} << 40));
  run_for(kWeek, {&lifecycle_, &other_node});
  EXPECT_EQ(store_->count(store::Kind::kKey), 2U);
  must(lifecycle_.schedule_destruction({create("later").id}, 1));
  run_for(hours(3), {&lifecycle_, &other_node});
  EXPECT_EQ(store_->count(store::Kind::kKey), 1U);
  EXPECT_EQ(sign({"later"}), "KEY_DELETED");
}

TEST_F(LifecycleTest, AKeyOfANewerTypeIsDestroyedAfterItsGracePeriod) {
  policy::Attempt call = attempt();
  must(manager_.create(call, {.id = "newer"}, "ed25519", {}));
  must(lifecycle_.schedule_destruction({"newer"}, 1000));
  run_for(kWeek, {&lifecycle_});
  EXPECT_EQ(sign({"newer"}), "KEY_DELETED");
  run_for(hours(3), {&lifecycle_});
  for (const store::Kind kind :
       {store::Kind::kNewerKey, store::Kind::kLabel, store::Kind::kDeletion}) {
    EXPECT_EQ(store_->count(kind), 0U);
  }
}

TEST_F(LifecycleTest, AGracePeriodPassesInShortRuns) {
  must(lifecycle_.schedule_destruction({create("doomed").id}, 1000));
  for (int run = 0; run < 340 && store_->count(store::Kind::kKey) != 0; ++run) {
    keys::Lifecycle restarted(*store_, catalog_);
    run_for(minutes(60), {&restarted}, minutes(30));
  }
  EXPECT_EQ(sign({"doomed"}), "KEY_NOT_FOUND");
}

TEST_F(LifecycleTest, AKeyThatAnEarlierReleaseDeletesGetsItsWholeGracePeriod) {
  must(lifecycle_.schedule_destruction({create("first").id}, 1000));
  run_for(kWeek + hours(3), {&lifecycle_});
  const keys::KeyPointer before = must(catalog_.by_id(create("old").id));
  keys::Key deleted = *before;
  deleted.destroy_time = 1000;
  std::vector<store::Change> changes;
  keys::add_changes(before.get(), &deleted, changes);
  must(store_->commit(changes));
  run_for(kWeek, {&lifecycle_});
  EXPECT_EQ(sign({"old"}), "KEY_DELETED");
  run_for(hours(3), {&lifecycle_});
  EXPECT_EQ(sign({"old"}), "KEY_NOT_FOUND");
}

TEST_F(LifecycleTest, AJumpOfTheSteadyClockCountsForAnHour) {
  must(lifecycle_.schedule_destruction({create("doomed").id}, 1000));
  run_for(10 * kWeek, {&lifecycle_}, kWeek);
  EXPECT_EQ(sign({"doomed"}), "KEY_DELETED");
}

TEST_F(LifecycleTest, ADeletedKeyGoesAfterSevenDaysAndLeavesNoRow) {
  for (const char* id : {"doomed", "reprieved"}) {
    create(id);
    must(lifecycle_.schedule_destruction({id}, 1000));
  }
  run_for(kWeek, {&lifecycle_});
  must(lifecycle_.restore({"reprieved"}));
  EXPECT_EQ(sign({"doomed"}), "KEY_DELETED");
  run_for(hours(2), {&lifecycle_});
  EXPECT_EQ(outcome(lifecycle_.restore({"doomed"})), "KEY_NOT_FOUND");
  EXPECT_EQ(sign({"doomed"}), "KEY_NOT_FOUND");
  EXPECT_EQ(sign({"reprieved"}), "OK");

  using store::Kind;
  for (const Kind kind : {Kind::kKey, Kind::kLabel, Kind::kPkcs11Id}) {
    EXPECT_EQ(store_->count(kind), 1U);
  }
  EXPECT_EQ(store_->count(Kind::kDeletion), 0U);
}

TEST_F(LifecycleTest, ADestructionThatIsNotAnchoredIsAuditedAllTheSame) {
  must(lifecycle_.schedule_destruction({create("doomed").id}, 1000));
  const store::Change much_later{store::Kind::kSetting, "grace-clock", std::nullopt,
                                 store::Contents{"1000000"}};
  must(store_->commit({&much_later, 1}));
  const std::filesystem::path anchor = folder_ / "keys.db.anchor";
  std::filesystem::remove(anchor);
  std::filesystem::create_directory(anchor);
  EXPECT_EQ(outcome(manager_.destroy_expired(now_)), "ANCHOR_FAILED");
  std::filesystem::remove(anchor);
  EXPECT_EQ(sign({"doomed"}), "KEY_NOT_FOUND");

  const std::string log = must(read_file(folder_ / "audit/audit-0000000000000001.jsonl", 1 << 20));
  EXPECT_EQ(
      std::ranges::count_if(split(log, '\n'),
                            [](const std::string& line) {
                              return line.find(R"("action":"destroy")") != std::string::npos &&
                                     line.find(R"("outcome":"ANCHOR_FAILED")") != std::string::npos;
                            }),
      1)
      << log;
}

TEST_F(LifecycleTest, AnUnreadableKeyCanBeDestroyedAndFreesItsLabel) {
  create("broken", {.label = "wanted"});
  const store::Change garble{store::Kind::kKey, "broken", std::nullopt, store::Contents{"\xff"}};
  must(store_->commit({&garble, 1}));
  EXPECT_EQ(sign({"broken"}), "KEY_DAMAGED");
  EXPECT_EQ(must(catalog_.list("", "", 10)).at(0).state, keys::State::kDamaged);

  policy::Attempt call = attempt();
  must(manager_.remove(call, {"broken"}, true));
  create("broken");
  EXPECT_EQ(sign({"wanted", true}), "KEY_NOT_FOUND");
  create("heir", {.label = "wanted"});
  EXPECT_EQ(sign({"wanted", true}), "OK");
}

TEST_F(LifecycleTest, ALabelCanMoveOffAnUnreadableKey) {
  create("broken", {.label = "wanted"});
  create("heir");
  const store::Change garble{store::Kind::kKey, "broken", std::nullopt, store::Contents{"\xff"}};
  must(store_->commit({&garble, 1}));
  policy::Attempt call = attempt();
  EXPECT_EQ(outcome(manager_.update(call, {"heir"}, {.label = "wanted"}, false)), "LABEL_TAKEN");
  must(manager_.update(call, {"heir"}, {.label = "wanted"}, true));
  EXPECT_EQ(sign({"wanted", true}), "OK");
}

TEST_F(LifecycleTest, SigningWithACachedKeyRunsOneJobAndNoCheckOfTheStore) {
  create("key");
  uint64_t before = engine_jobs();
  EXPECT_EQ(sign({"key", true}), "OK");
  EXPECT_GT(engine_jobs(), before + 1);
  before = engine_jobs();
  EXPECT_EQ(sign({"key", true}), "OK");
  EXPECT_EQ(engine_jobs(), before + 1);
}

}  // namespace
}  // namespace pudica
