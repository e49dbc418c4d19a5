// Several nodes on one store, and an etcd that lies to them. tests/cluster starts the etcd.
#include <atomic>
#include <thread>

#include "store/backends/etcd_address.h"
#include "store/replication/ancestry.h"
#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

struct Shared : testing::Test {
  void SetUp() override {
    if (!on_etcd()) GTEST_SKIP() << "tests/cluster runs this with an etcd";
    first = must(site.unseal(engine));
    must(put(*first, "key", "enabled"));
  }

  // A node of `of`, which keeps its anchor in `home`.
  Result<std::unique_ptr<Store>> join(const Site& of, const Site& home, std::string root = "",
                                      Engine* with = nullptr) {
    Options options = of.options();
    options.anchor_file = home.anchor_path();
    options.root = std::move(root);
    std::unique_ptr<Store> store = PUDICA_TRY(Store::open(options));
    PUDICA_TRY(store->unseal((with != nullptr ? *with : other_engine).holder()));
    return store;
  }

  // `fork` becomes the store without the disabling, and longer by changes that a node really made.
  void fork_before_a_disabling() {
    fork.copy_database_from(site);
    must(put(*first, "key", "disabled"));
    const std::unique_ptr<Store> misled = must(join(fork, fork));
    for (const char* name : {"a", "b", "c"}) must(put(*misled, name, name));
  }

  // Puts the store as it is in `fork` after the newest head, with a tag by the first master key.
  void append_the_fork() {
    const std::string genuine = site.read("head");
    Head head = fork.head();
    head.generation = site.head().generation + 1;
    link_head(head, genuine, {});
    const std::string forged =
        must(Authenticator(other_engine.holder(), head.store_id).tag(Domain::kHead, encode(head)));
    Writes writes{{"header", fork.read("header")}, {"head", forged}};
    for (const std::string& name :
         {fork.row_entry(Kind::kKey, "key"), page_entry(head.page_space, head.root_page)}) {
      writes[name] = fork.read(name);
    }
    site.write(writes);
  }

  Engine engine;
  Engine other_engine;  // It keeps the first master key.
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
    const std::jthread other(add_marks, std::ref(*second));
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

TEST_F(Shared, WhatAStagerLeftGoesOnceItCannotWin) {
  ReplicatedHead stager(must(open_backend(site.options())), make_anchor(elsewhere.options()));
  must(stager.load());
  const std::string left = row_entry(stager.new_space(), Kind::kKey, "key");
  site.write({{left, "staged"}});
  must(join(site, elsewhere));
  EXPECT_EQ(site.read(left), "staged");
  // Past generation 10, whose name is longer.
  for (int i = 0; i < 10; ++i) must(put(*first, "key", "changed"));
  EXPECT_EQ(value_of(*must(join(site, elsewhere)), "key"), "changed");
  EXPECT_EQ(site.read(left), "");
}

TEST_F(Shared, ARootTakesANodeOffALongerFork) {
  fork_before_a_disabling();
  EXPECT_EQ(outcome(join(fork, fork)), "OK");
  EXPECT_EQ(outcome(join(fork, fork, first->summary().root)), "ANCHOR_MISSING");
}

TEST_F(Shared, ARecallReachesTheOtherNode) {
  const std::unique_ptr<Store> second = must(join(site, elsewhere));
  const auto heard = std::make_shared<std::atomic<int>>(0);
  second->listen({.changed = [heard](Kind kind, std::string_view name) {
    if (kind == Kind::kRecall && name == "key/2") ++*heard;
  }});
  const Change recall{Kind::kRecall, "key/2"};
  must(first->commit({&recall, 1}));
  must(second->catch_up());
  EXPECT_EQ(*heard, 1);
}

// `fork` is the copy that someone kept with the first master key.
struct Retired : Shared {
  void rotate_after_a_disabling() {
    fork.copy_database_from(site);
    must(put(*first, "key", "disabled"));
    must(rotate(*first, engine));
  }
};

TEST_F(Retired, BeforeTheRotationTheKeyCanDoAnything) {
  fork.copy_database_from(site);
  must(put(*first, "key", "disabled"));
  append_the_fork();
  EXPECT_EQ(value_of(*first, "key"), "enabled");
}

TEST_F(Retired, KeyNeitherMovesNorSealsARunningNode) {
  rotate_after_a_disabling();
  append_the_fork();
  EXPECT_EQ(value_of(*first, "key"), "ANCHOR_MISSING");
  EXPECT_TRUE(first->summary().unsealed);
  first->seal();
  EXPECT_EQ(outcome(first->unseal(other_engine.holder())), "ANCHOR_MISSING");
}

TEST_F(Retired, KeyIsRefusedByANodeThatSawTheRotation) {
  std::unique_ptr<Store> second = must(join(site, elsewhere));
  const std::string old_root = second->summary().root;
  rotate_after_a_disabling();
  EXPECT_EQ(value_of(*second, "key"), "SEALED");
  const Site genuine;
  genuine.copy_database_from(site);

  append_the_fork();
  EXPECT_EQ(outcome(second->unseal(other_engine.holder())), "ANCHOR_MISSING");
  second.reset();
  EXPECT_EQ(outcome(join(site, elsewhere, old_root)), "ANCHOR_MISSING");
  EXPECT_EQ(value_of(*must(join(genuine, elsewhere, old_root, &engine)), "key"), "disabled");
}

TEST_F(Retired, KeyIsRefusedByANodeThatJoinsWithTheRoot) {
  rotate_after_a_disabling();
  const std::string root = first->summary().root;
  append_the_fork();
  EXPECT_EQ(outcome(join(site, elsewhere, root)), "ANCHOR_MISSING");
}

// To such a node, the true rotation looks like one that the retired key's holder made.
TEST_F(Retired, ANodeThatMissedTheRotationNeedsTheRoot) {
  must(join(site, elsewhere));
  rotate_after_a_disabling();
  EXPECT_EQ(outcome(join(site, elsewhere, "", &engine)), "ANCHOR_MISSING");
  EXPECT_EQ(value_of(*must(join(site, elsewhere, first->summary().root, &engine)), "key"),
            "disabled");
}

// etcd shows the old header until its key is loaded, and then the true one under a forged head.
TEST_F(Retired, KeyCannotHideBehindTheTrueHeader) {
  const pudica_master_info loaded = first->summary().master;
  rotate_after_a_disabling();
  first->seal();
  Head head = fork.head();
  head.header_digest = sha256(site.read("header"));
  fork.write(
      {{"header", site.read("header")}, {"head", encode(head) + random_bytes(PUDICA_TAG_SIZE)}});
  append_the_fork();
  EXPECT_EQ(outcome(first->unseal(other_engine.holder(), loaded)), "CONFLICT");
}

TEST_F(Shared, AHeaderWithAnotherMasterKeyNeedsItsOwnHandover) {
  const std::unique_ptr<Store> second = must(join(site, elsewhere));
  fork.copy_database_from(site);
  const Site home;
  must(rotate(*must(join(fork, home, "", &engine)), engine));
  first.reset();
  const std::string handover = fork.read("handover");
  const Writes rotation{{"head", fork.read("head")}, {"header", fork.read("header")}};
  const auto offer = [&](const std::string& offered) {
    Writes writes = rotation;
    writes["handover"] = offered;
    site.write(writes);
    return value_of(*second, "key");
  };
  const Authenticator holder(other_engine.holder(), site.head().store_id);
  const auto tagged = [&](uint64_t generation, const std::string& check_value) {
    return must(holder.tag(Domain::kHandover, encode_u64(generation) + check_value));
  };
  const uint64_t generation = decode_u64(handover);
  const std::string check_value = check_value_of(decode_header(fork.read("header")).value());
  for (const std::string& bad :
       {std::string(), cat(without_tag(handover), random_bytes(PUDICA_TAG_SIZE)),
        tagged(generation, random_bytes(16)), tagged(generation - 1, check_value)}) {
    EXPECT_EQ(offer(bad), "ANCHOR_MISSING");
  }
  EXPECT_EQ(offer(tagged(generation, check_value)), "SEALED");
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
