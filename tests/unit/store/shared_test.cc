// Several nodes on one store, and an etcd that lies to them. tests/cluster starts the etcd.
#include <thread>

#include "store/etcd_address.h"
#include "store/lineage.h"
#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

struct Shared : testing::Test {
  void SetUp() override {
    if (etcd_under_test().empty()) GTEST_SKIP() << "tests/cluster runs this with an etcd";
    first = must(site.unseal(engine));
    must(put(*first, "key", "enabled"));
  }

  // A node of `of`, which keeps its anchor in `home`.
  Result<std::unique_ptr<Store>> join(const Site& of, const Site& home, std::string root = "") {
    Options options = of.options();
    options.anchor_file = home.anchor_path();
    options.root = std::move(root);
    std::unique_ptr<Store> store = PUDICA_TRY(Store::open(options));
    PUDICA_TRY(store->ledger().unseal(other_engine.holder()));
    return store;
  }

  // `fork` becomes the store without the disabling, and longer by changes that a node really made.
  void fork_before_a_disabling() {
    fork.copy_database_from(site);
    must(put(*first, "key", "disabled"));
    const std::unique_ptr<Store> misled = must(join(fork, fork));
    for (const char* name : {"a", "b", "c"}) must(put(*misled, name, name));
  }

  Engine engine;
  Engine other_engine;
  Site site;
  Site elsewhere;
  Site fork;
  std::unique_ptr<Store> first;
};

TEST_F(Shared, NodesThatRaceLoseNoUpdate) {
  const std::unique_ptr<Store> second = must(join(site, elsewhere));
  must(put(*first, "count", ""));
  const auto add_marks = [](Store& store) {
    for (int added = 0; added < 25;) {
      const Row row = must(store.get(Kind::kKey, "count")).value();
      const Change change{Kind::kKey, "count", row.version, Contents{row.contents.value + "x"}};
      const std::string result = outcome(store.commit({&change, 1}));
      ASSERT_TRUE(result == "OK" || result == "CONFLICT") << result;
      added += result == "OK" ? 1 : 0;
    }
  };
  {
    const std::jthread rival(add_marks, std::ref(*second));
    add_marks(*first);
  }
  for (Store* node : {first.get(), second.get()}) {
    EXPECT_EQ(value_of(*node, "count"), std::string(50, 'x'));
    EXPECT_EQ(node->counters().damaged_reads, 0U);
  }
}

TEST_F(Shared, ACommitCanDependOnEveryOtherKey) {
  const std::unique_ptr<Store> second = must(join(site, elsewhere));
  const Change change{Kind::kLabel, "label", std::nullopt, Contents{"key"}};
  const uint64_t caught_up = must(first->catch_up());
  must(put(*second, "use", "1", Kind::kQuota));
  EXPECT_EQ(outcome(first->commit({&change, 1}, caught_up)), "OK");
  must(put(*second, "another", "key"));
  EXPECT_EQ(outcome(first->commit({&change, 1}, caught_up)), "CONFLICT");
}

TEST_F(Shared, ANodeThatWasAwayTracesItsWayToTheNewestHead) {
  must(join(site, elsewhere));
  for (int i = 0; i < 120; ++i) must(put(*first, "key", cat(i)));
  EXPECT_EQ(value_of(*must(join(site, elsewhere)), "key"), "119");
}

TEST_F(Shared, ALongerForkIsRefusedByAStoppedNode) {
  fork_before_a_disabling();
  first.reset();
  site.copy_database_from(fork);
  EXPECT_EQ(outcome(site.unseal(engine)), "ANCHOR_MISSING");
}

TEST_F(Shared, ALongerForkIsRefusedByARunningNode) {
  fork_before_a_disabling();
  site.copy_database_from(fork);
  EXPECT_EQ(value_of(*first, "key"), "ANCHOR_MISSING");
  EXPECT_EQ(outcome(put(*first, "new", "")), "ANCHOR_MISSING");
}

TEST_F(Shared, OnlyTheRootKeepsANewNodeOffAFork) {
  fork_before_a_disabling();
  const std::string root = first->summary().root;
  EXPECT_EQ(outcome(join(fork, elsewhere, root)), "ANCHOR_MISSING");
  EXPECT_EQ(value_of(*must(join(fork, Site())), "key"), "enabled");
  must(put(*first, "later", ""));
  EXPECT_EQ(value_of(*must(join(site, elsewhere, root)), "key"), "disabled");
  EXPECT_EQ(outcome(join(Site(), Site(), root)), "STORE_ROLLED_BACK");
}

TEST_F(Shared, AForgedSuccessorIsNeitherFollowedNorAnchored) {
  const std::string genuine = site.read("head");
  Head forged = site.head();
  ++forged.generation;
  forged.root_page.clear();
  link_head(forged, genuine, {});
  site.write({{"head", encode(forged) + random_bytes(PUDICA_TAG_SIZE)}});
  EXPECT_EQ(value_of(*first, "key"), "STORE_DAMAGED");
  site.write({{"head", genuine}});
  EXPECT_EQ(value_of(*first, "key"), "enabled");
}

TEST_F(Shared, ARotationLosesNoChangeOfAnotherNode) {
  const std::unique_ptr<Store> second = must(join(site, elsewhere));
  const auto interfere = [&](uint64_t, uint64_t) -> Result<> {
    PUDICA_TRY(put(*second, "key", "disabled"));
    PUDICA_TRY(first->catch_up());
    return {};
  };
  EXPECT_EQ(outcome(rotate(*first, engine, interfere)), "HEAD_MOVED");
  must(rotate(*first, engine));
  EXPECT_EQ(value_of(*first, "key"), "disabled");
  EXPECT_EQ(value_of(*second, "key"), "SEALED");
}

TEST_F(Shared, ANodeThatStartsLeavesAnothersStagedRowsAlone) {
  must(rotate(*first, engine, [&](uint64_t, uint64_t) -> Result<> {
    PUDICA_TRY(join(site, elsewhere));
    return {};
  }));
  EXPECT_EQ(value_of(*first, "key"), "enabled");
}

TEST(EtcdAddress, TakesMembersAndAPrefix) {
  const EtcdAddress address = must(parse_etcd_address("etcd://a.example:1,[::1]:2379/x/y/"));
  EXPECT_EQ(address.members, (std::vector<std::string>{"a.example:1", "[::1]:2379"}));
  EXPECT_EQ(address.prefix, "/x/y/");
  EXPECT_EQ(must(parse_etcd_address("etcd://a:1")).prefix, "/pudica/");
  for (const char* bad : {"", "etcd://", "http://a:1", "etcd://a", "etcd://a:0", "etcd://a:1,",
                          "etcd://a:70000", "etcd://u@a:1", "etcd://::1:2", "etcd://a:1/x y"}) {
    EXPECT_EQ(outcome(parse_etcd_address(bad)), "BAD_CONFIG") << bad;
  }
}

}  // namespace
}  // namespace pudica::store::test
