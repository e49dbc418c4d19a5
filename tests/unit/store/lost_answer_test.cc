// etcd makes a commit, and then does not say so.
#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

// The real etcd, but for its answers.
class Denier : public SharedBackend {
 public:
  explicit Denier(const Options& options) : owned_(must(open_backend(options))) {}

  Result<bool> commit(std::string_view head, const Writes& writes) override {
    PUDICA_TRY(real_.commit(head, writes));
    return answer;
  }
  Result<int64_t> revision_of(const std::string& name, std::string_view value) override {
    return owns_up ? real_.revision_of(name, value) : 0;
  }

  Result<std::vector<std::string>> read(std::span<const std::string> names) override {
    return real_.read(names);
  }
  Result<std::unique_ptr<View>> snapshot() override { return real_.snapshot(); }
  Result<> stage(const Writes& writes) override { return real_.stage(writes); }
  Result<> remove_range(std::string_view from, std::string_view to) override {
    return real_.remove_range(from, to);
  }
  [[nodiscard]] std::string location() const override { return real_.location(); }
  void read_at(int64_t revision) override { real_.read_at(revision); }
  Result<State> newest() override { return real_.newest(); }
  std::unique_ptr<View> view_at(int64_t revision) override { return real_.view_at(revision); }
  void wait_for_change(std::chrono::milliseconds longest) override {
    real_.wait_for_change(longest);
  }
  void shut_down() override { real_.shut_down(); }

  Result<bool> answer = true;
  bool owns_up = true;

 private:
  std::unique_ptr<Backend> owned_;
  SharedBackend& real_ = *owned_->shared();
};

struct LostAnswer : testing::Test {
  void SetUp() override {
    if (!on_etcd()) GTEST_SKIP() << "tests/cluster runs this with an etcd";
    fill(*must(site.unseal(engine)), 2, &engine);
    auto backend = std::make_unique<Denier>(site.options());
    etcd = backend.get();
    store = must(Store::open(site.options(), std::move(backend), make_anchor(site.options())));
    must(store->unseal(engine.holder()));
  }

  Result<> rotate() {
    const Epochs& epochs = Epochs::get();
    const auto not_yet = [] { return Result<>(Error{.reason = "TOO_EARLY"}); };
    return store->rotate(epochs.tagged_second, epochs.next_master, not_yet, no_progress);
  }

  const Error silence{Category::kUnavailable, "STORE_UNREACHABLE"};
  Engine engine;
  Site site;
  Denier* etcd = nullptr;
  std::unique_ptr<Store> store;
};

// As when a retry loses to its own first try, and when the commit itself fills etcd's quota.
TEST_F(LostAnswer, ACommitThatWasMadeIsAcknowledgedAndMadeOnce) {
  for (const Result<bool>& answer :
       {Result<bool>(false), Result<bool>(Error{Category::kUnavailable, "STORE_REFUSED"})}) {
    const uint64_t generation = site.head().generation;
    etcd->answer = answer;
    EXPECT_EQ(outcome(put(*store, "key", "value")), "OK");
    EXPECT_EQ(site.head().generation, generation + 1);
  }
}

TEST_F(LostAnswer, ACommitWithoutAnAnswerIsFollowedLikeAnotherNodes) {
  etcd->answer = silence;
  EXPECT_EQ(outcome(put(*store, "key", "value")), "STORE_UNREACHABLE");
  EXPECT_EQ(value_of(*store, "key"), "value");
}

// Otherwise a node would give back the same daily allowance again and again.
TEST_F(LostAnswer, ACommitThatWasDeniedIsNotMadeAgainOnTopOfItself) {
  const uint64_t generation = site.head().generation;
  etcd->answer = false;
  etcd->owns_up = false;
  EXPECT_EQ(outcome(put(*store, "key", "value")), "ANCHOR_MISSING");
  EXPECT_EQ(site.head().generation, generation + 1);
}

TEST_F(LostAnswer, ARotationWithoutAnAnswerKeepsItsRows) {
  etcd->answer = silence;
  EXPECT_EQ(outcome(rotate()), "STORE_UNREACHABLE");
  EXPECT_EQ(value_of(*store, "key-0001"), "SEALED");
  Engine next(Epochs::get().second);
  must(store->unseal(next.holder()));
  EXPECT_TRUE(next.sign(must(store->get(Kind::kKey, "key-0001"))->contents.sealed).ok());
}

}  // namespace
}  // namespace pudica::store::test
