// An attacker with the disk spoofs, splices, replays and deletes each kind of entry.
#include "shared/base/file.h"
#include "store/backup/recovery.h"
#include "store/replication/ancestry.h"
#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

constexpr std::array kKinds{Kind::kKey,     Kind::kLabel,    Kind::kQuota,
                            Kind::kSetting, Kind::kPkcs11Id, Kind::kDeletion};

std::string flipped(std::string bytes, size_t at) {
  bytes.at(at) ^= 1;
  return bytes;
}

// `old` is `site` as it was before every "target" changed and "gone" was removed.
struct Tampering : testing::Test {
  Tampering() {
    std::unique_ptr<Store> store = must(site.unseal(engine));
    fill(*store, 300);
    must(put(*store, "gone", "old"));
    for (const Kind kind : kKinds) {
      must(put(*store, "other", "other", kind));
      must(put(*store, "target", "old", kind));
    }
    store.reset();
    old.copy_from(site);
    store = must(site.unseal(engine));
    for (const Kind kind : kKinds) must(put(*store, "target", "new", kind));
    must(erase(*store, "gone"));
  }

  // A copy of the store after an attack.
  Result<std::unique_ptr<Store>> attacked(const Writes& writes) {
    victim.copy_from(site);
    victim.write(writes);
    return victim.unseal(engine);
  }

  static std::string root_of(const Site& of) {
    return page_entry(of.head().page_space, of.head().root_page);
  }
  static std::string last_leaf_of(const Site& of) {
    const std::string root = of.read(root_of(of));
    return page_entry(of.head().page_space, root.substr(root.size() - 32));
  }

  Engine engine;
  Site site;
  Site old;
  Site victim;
};

TEST_F(Tampering, AnUntouchedCopyRaisesNoAlarm) {
  const std::unique_ptr<Store> store = must(attacked({}));
  for (const Kind kind : kKinds) EXPECT_EQ(value_of(*store, "target", kind), "new");
  const Findings findings = must(store->verify(no_progress));
  EXPECT_EQ(findings.good_rows, 300 + 2 * kKinds.size());
  EXPECT_TRUE(findings.problems.empty());
  EXPECT_EQ(store->counters().damaged_reads, 0U);
}

TEST_F(Tampering, WithARowTakesThatRowAloneOutOfService) {
  for (const Kind kind : kKinds) {
    const std::string entry = site.row_entry(kind, "target");
    const std::string row = site.read(entry);
    const Kind another = kind == Kind::kKey ? Kind::kLabel : Kind::kKey;
    const std::map<std::string, std::optional<std::string>> attacks{
        {"spoof the value", flipped(row, row.rfind("new"))},
        {"spoof the tag", flipped(row, row.size() - 1)},
        {"cut short", row.substr(0, 5)},
        {"splice a name", site.read(site.row_entry(kind, "other"))},
        {"splice a kind", site.read(site.row_entry(another, "target"))},
        {"replay", old.read(entry)},
        {"delete", std::nullopt}};
    for (const auto& [attack, value] : attacks) {
      SCOPED_TRACE(cat(attack, " of ", describe(kind, "target")));
      const std::unique_ptr<Store> store = must(attacked({{entry, value}}));
      EXPECT_EQ(value_of(*store, "target", kind), "STORE_DAMAGED");
      EXPECT_EQ(store->counters().damaged_reads, 1U);
      EXPECT_EQ(value_of(*store, "other", kind), "other");
      const std::vector<Row> listed = must(store->list(kind, "n", 5));
      EXPECT_TRUE(listed.size() == 2 && !listed[0].damaged && listed[1].damaged);
    }
  }
}

TEST_F(Tampering, VerifyNamesTheRowAndRemovingItMendsTheStore) {
  const std::unique_ptr<Store> store =
      must(attacked({{site.row_entry(Kind::kKey, "target"), "x"}}));
  const Findings findings = must(store->verify(no_progress));
  EXPECT_EQ(findings.bad_rows, 1U);
  EXPECT_NE(findings.problems.at(0).find("key 'target'"), std::string::npos);
  must(erase(*store, "target"));
  EXPECT_TRUE(must(store->verify(no_progress)).problems.empty());
}

TEST_F(Tampering, ARemovedRowStaysRemoved) {
  const std::string entry = site.row_entry(Kind::kKey, "gone");
  const std::unique_ptr<Store> store = must(attacked({{entry, old.read(entry)}}));
  EXPECT_EQ(value_of(*store, "gone"), "absent");
  EXPECT_FALSE(read_all(*store).contains("gone"));
  must(put(*store, "gone", "again"));
}

TEST_F(Tampering, WithAPageIsNeverTakenForAbsence) {
  const std::string row = site.row_entry(Kind::kDeletion, "target");
  for (const auto page_of : {root_of, last_leaf_of}) {
    const std::string page = site.read(page_of(site));
    const std::string stale = old.read(page_of(old));
    ASSERT_FALSE(page.empty() || stale.empty() || page == stale);
    for (const std::optional<std::string>& value :
         {std::optional(flipped(page, 9)), {stale}, {site.read(row)}, {}}) {
      const std::unique_ptr<Store> store =
          must(attacked({{page_of(site), value}, {row, old.read(row)}}));
      EXPECT_EQ(value_of(*store, "target", Kind::kDeletion), "STORE_DAMAGED");
      EXPECT_EQ(value_of(*store, "unknown", Kind::kDeletion), "STORE_DAMAGED");
      EXPECT_EQ(outcome(put(*store, "unknown", "", Kind::kDeletion)), "STORE_DAMAGED");
      EXPECT_EQ(value_of(*store, "key-0000"), page_of == root_of ? "STORE_DAMAGED" : "key-0000");
      EXPECT_GT(must(store->verify(no_progress)).bad_rows, 0U);
    }
  }
}

TEST_F(Tampering, WithTheHeadOrHeaderIsRefused) {
  const std::string head = site.read("head");
  for (size_t at = 2; at < head.size(); at += 11) {
    EXPECT_FALSE(attacked({{"head", flipped(head, at)}}).ok()) << at;
  }
  EXPECT_EQ(outcome(attacked({{"head", old.read("head")}})), "STORE_ROLLED_BACK");
  EXPECT_EQ(outcome(attacked({{"head", site.read("header")}})), "STORE_DAMAGED");
  EXPECT_EQ(outcome(attacked({{"head", std::nullopt}})), "STORE_DAMAGED");
  EXPECT_EQ(outcome(attacked({{"header", flipped(site.read("header"), 200)}})), "STORE_DAMAGED");
  EXPECT_EQ(outcome(attacked({{"header", Epochs::get().second.encode()}})), "STORE_DAMAGED");
  EXPECT_EQ(outcome(attacked({{"header", std::nullopt}})), "STORE_DAMAGED");
  EXPECT_EQ(outcome(attacked({{"head", std::nullopt}, {"header", std::nullopt}})),
            "STORE_ROLLED_BACK");
}

TEST_F(Tampering, AnOldHeadCannotPoseAsTheAnchorsSuccessor) {
  Head forged = old.head();
  forged.generation = site.head().generation + 1;
  forged.previous_anchor = sha256(must(read_file(site.anchor_path(), kAnchorSize)));
  link_head(forged, site.read("head"), {});
  const std::string tag = old.read("head").substr(without_tag(old.read("head")).size());
  EXPECT_EQ(outcome(attacked({{"head", encode(forged) + tag}})), "STORE_DAMAGED");
}

TEST_F(Tampering, AnOldDatabaseIsRefusedAndCannotBeReanchored) {
  site.copy_database_from(old);
  EXPECT_EQ(outcome(Store::open(site.options())), "STORE_ROLLED_BACK");
  EXPECT_EQ(outcome(must(Recovery::open(site.options())).check_can_reanchor()),
            "STORE_ROLLED_BACK");
}

// A node may join etcd without any anchor, so there it is `root` that a made-up one must not beat.
TEST_F(Tampering, AnAnchorForAnOldDatabaseCannotBeMadeUp) {
  Options options = site.options();
  options.root = must(site.unseal(engine))->summary().root;
  site.copy_database_from(old);
  const auto open = [&]() -> Result<> {
    return PUDICA_TRY(Store::open(options))->unseal(engine.holder());
  };
  for (const uint64_t generation : {old.head().generation, uint64_t{1} << 40}) {
    const AnchorRecord forged{old.head().store_id, generation, sha256(old.read("head"))};
    const std::string check_value = check_value_of(decode_header(old.read("header")).value());
    must(replace_file(site.anchor_path(),
                      cat(encode(forged), random_bytes(PUDICA_TAG_SIZE), check_value)));
    EXPECT_EQ(outcome(open()), on_etcd() ? "STORE_ROLLED_BACK" : "ANCHOR_MISSING");
  }
}

TEST_F(Tampering, AMissingOrStaleAnchorTakesAReanchoringThatIsRecorded) {
  const std::string anchor = must(read_file(site.anchor_path(), kAnchorSize));
  // With whether it may be on etcd, where nodes join without an anchor and others move the store
  // on.
  const std::map<std::string, bool> anchors{
      {"", true},
      {must(read_file(old.anchor_path(), kAnchorSize)), true},
      {anchor.substr(0, 50), false},
      {flipped(anchor, 0), false},
      {on_etcd() ? flipped(flipped(anchor, 70), 100) : flipped(anchor, 70), false}};
  for (const auto& [bytes, may_be_on_etcd] : anchors) {
    victim.copy_from(site);
    must(replace_file(victim.anchor_path(), bytes));
    EXPECT_EQ(outcome(victim.unseal(engine)),
              on_etcd() && may_be_on_etcd ? "OK" : "ANCHOR_MISSING");
    must(must(Recovery::open(victim.options())).reanchor({engine.holder(), site.head().store_id}));

    const std::unique_ptr<Store> store = must(victim.unseal(engine));
    EXPECT_EQ(value_of(*store, "target"), "new");
    std::vector<std::string> actions;
    const auto record = [&](const Event& event) -> Result<> {
      actions.push_back(event.action);
      return actions.size() == 1 ? Result<>(Error{.reason = "LOG_FULL"}) : Result<>();
    };
    EXPECT_EQ(outcome(store->drain_events(record)), "LOG_FULL");
    for (int i = 0; i < 2; ++i) must(store->drain_events(record));
    EXPECT_EQ(actions, (std::vector<std::string>{"reanchor", "reanchor"}));
  }
}

// The attacker catches a commit between database and anchor, and holds it back for later.
TEST_F(Tampering, AChangeThatWasNeverAcknowledgedCannotBePlayedLater) {
  std::unique_ptr<Store> store = must(site.unseal(engine));
  const std::string anchor = must(read_file(site.anchor_path(), kAnchorSize));
  old.copy_from(site);
  must(put(*store, "target", "held back"));
  store.reset();
  must(replace_file(site.anchor_path(), anchor));
  victim.copy_from(site);
  EXPECT_EQ(value_of(*must(victim.unseal(engine)), "target"), "held back");

  // Unsealing voids it. On etcd, where it could be another node's, the next change does.
  EXPECT_EQ(value_of(*must(old.unseal(engine)), "target"), "new");
  if (on_etcd()) must(put(*must(old.unseal(engine)), "other", "next"));
  old.copy_database_from(site);
  EXPECT_EQ(outcome(old.unseal(engine)), on_etcd() ? "STORE_ROLLED_BACK" : "ANCHOR_MISSING");
}

TEST_F(Tampering, AHeaderChangeNeedsTheMasterKey) {
  const std::unique_ptr<Store> store = must(site.unseal(engine));
  const Epochs& epochs = Epochs::get();
  EXPECT_EQ(outcome(store->change_header(flipped(epochs.tagged_second, 200))), "BAD_HEADER");
  EXPECT_EQ(outcome(store->change_header(epochs.tagged_second)), "BAD_HEADER");
  EXPECT_EQ(store->header().bytes, epochs.first.encode());
}

}  // namespace
}  // namespace pudica::store::test
