#include "shared/base/file.h"
#include "shared/base/text.h"
#include "unit/daemon/rig.h"

namespace pudica {
namespace {

using LifecycleTest = DaemonTest;

TEST_F(LifecycleTest, ADeletedKeyGoesAfterSevenDaysAndLeavesNoRow) {
  constexpr int64_t kWeek = int64_t{7} * 86400;
  keys::Lifecycle lifecycle(*store_, catalog_);
  for (const char* id : {"doomed", "reprieved"}) {
    create(id);
    must(lifecycle.schedule_destruction({id}, 1000));
  }
  must(lifecycle.restore({"reprieved"}, 1000 + kWeek - 1));
  EXPECT_EQ(outcome(lifecycle.restore({"doomed"}, 1000 + kWeek)), "KEY_NOT_FOUND");

  must(manager_.destroy_expired(1000 + kWeek - 1));
  EXPECT_EQ(sign({"doomed"}), "KEY_DELETED");
  must(manager_.destroy_expired(1000 + kWeek));
  EXPECT_EQ(sign({"doomed"}), "KEY_NOT_FOUND");
  EXPECT_EQ(sign({"reprieved"}), "OK");

  using store::Kind;
  for (const Kind kind : {Kind::kKey, Kind::kLabel, Kind::kPkcs11Id}) {
    EXPECT_EQ(store_->count(kind), 1U);
  }
  EXPECT_EQ(store_->count(Kind::kDeletion), 0U);
}

TEST_F(LifecycleTest, ADestructionThatIsNotAnchoredIsAuditedAllTheSame) {
  must(keys::Lifecycle(*store_, catalog_).schedule_destruction({create("doomed").id}, 1000));
  const std::filesystem::path anchor = folder_ / "keys.db.anchor";
  std::filesystem::remove(anchor);
  std::filesystem::create_directory(anchor);
  EXPECT_EQ(outcome(manager_.destroy_expired(unix_seconds())), "ANCHOR_FAILED");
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
  const auto jobs = [this] {
    uint64_t total = 0;
    for (const CoreReport& core : signer_.cores()) total += core.operations;
    return total;
  };
  create("key");
  uint64_t before = jobs();
  EXPECT_EQ(sign({"key", true}), "OK");
  EXPECT_GT(jobs(), before + 1);
  before = jobs();
  EXPECT_EQ(sign({"key", true}), "OK");
  EXPECT_EQ(jobs(), before + 1);
}

}  // namespace
}  // namespace pudica
