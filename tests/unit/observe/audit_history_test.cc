#include "observe/audit_rations.h"
#include "observe/audit_retention.h"
#include "unit/observe/audit_fixture.h"

namespace pudica::observe {
namespace {

class AuditHistoryTest : public AuditFixture {
 protected:
  AuditHistoryTest() {
    options.file_kib = 2;
    options.keep_files = 2;
  }

  void create(std::string_view id) {
    ASSERT_TRUE(log->record_management({.who = "uid:1", .action = "CreateKey", .key = id}).ok());
  }

  // Until all that was written before is pruned.
  void turn_over() {
    const uint64_t last = log->report().last_sequence;
    fill_files(3);
    ASSERT_TRUE(eventually([&] { return files()[0].first_sequence > last; }));
  }

  [[nodiscard]] std::vector<audit::File> history_files() const {
    return *audit::list_files(options.path, audit::Series::kHistory);
  }

  [[nodiscard]] std::string history() const {
    std::string all;
    for (const audit::File& file : history_files()) all += *read_file(file.path, 1 << 28);
    return all;
  }

  static void overwrite(const std::string& path, const std::string& contents) {
    const Fd file(creat(path.c_str(), 0600));
    ASSERT_TRUE(write_all(file.get(), contents, path).ok());
  }

  // Two batches in one file.
  void write_short_history() {
    open();
    for (const char* id : {"first", "second"}) {
      create(id);
      turn_over();
    }
    log.reset();
    ASSERT_EQ(problems(), "");
    ASSERT_EQ(history_files().size(), 1);
  }
};

TEST_F(AuditHistoryTest, KeepsChangesAndMarkedUsesAndGrowsWithNothingElse) {
  options.keep_uses = {"root*"};
  open();
  create("root-ca");
  turn_over();
  const audit::Event marked{.who = "uid:2", .action = "Sign", .key = "root-ca", .digest = "\xaa"};
  ASSERT_TRUE(log->record_uses({&marked, 1}).ok());
  turn_over();
  const std::string kept = history();
  log->record_refusal({.who = "uid:3", .action = "Sign", .key = "root-ca", .outcome = "DENIED"});
  turn_over();
  log.reset();

  EXPECT_EQ(history(), kept);
  EXPECT_NE(kept.find(R"("action":"CreateKey","key":"root-ca","outcome":"OK","log_seq":2,)"),
            std::string::npos);
  EXPECT_NE(kept.find(R"("digest":"aa")"), std::string::npos);
  EXPECT_EQ(kept.find("web"), std::string::npos);
  EXPECT_EQ(problems(), "");
}

TEST_F(AuditHistoryTest, AForgedPruningIsNotTakenUp) {
  write_short_history();
  const std::string path = files().back().path;
  std::string lines = *read_file(path, 1 << 20);
  const size_t checkpoint = lines.rfind(R"("event":"checkpoint")");
  ASSERT_NE(checkpoint, std::string::npos);
  // Ahead of the record that the last checkpoint covers.
  const size_t covered = lines.rfind('\n', lines.rfind('\n', checkpoint) - 1) + 1;
  std::string forged;
  audit::ChainHead head{files().back().first_sequence};
  audit::append_record(forged, head, audit::record_time_now(),
                       audit::RecordBody("prune").add("through", uint64_t{1} << 40));
  overwrite(path, lines.insert(covered, forged));

  open();
  create("third");
  turn_over();
  EXPECT_NE(history().find(R"("key":"third")"), std::string::npos);
}

TEST_F(AuditHistoryTest, AnyEditOrRemovalInItIsFound) {
  write_short_history();
  const std::string path = history_files()[0].path;
  const std::string sound = history();
  for (size_t i = 0; i + 1 < sound.size(); i += 3) {
    std::string changed = sound;
    changed[i] ^= 1;
    overwrite(path, changed);
    ASSERT_NE(problems(), "") << "byte " << i;
  }
  for (size_t at = 0; at < sound.size(); at = sound.find('\n', at) + 1) {
    overwrite(path, sound.substr(0, at));
    EXPECT_NE(problems(), "") << "cut at " << at;
    overwrite(path, sound.substr(0, at) + sound.substr(sound.find('\n', at) + 1));
    EXPECT_NE(problems(), "") << "line at " << at;
  }
  std::filesystem::remove(path);
  EXPECT_TRUE(problems().starts_with("history: ")) << problems();
}

TEST_F(AuditHistoryTest, ItCannotPassForTheLog) {
  write_short_history();
  const auto verdict = audit::verify_chain(
      audit::Series::kLog,
      {.paths = {history_files()[0].path}, .public_keys = {to_der(i2d_PUBKEY, key.get())}});
  EXPECT_EQ(verdict->checkpoints, 0);
}

TEST_F(AuditHistoryTest, LaterPruningDoesNotHideThatItWasCut) {
  write_short_history();
  const std::string sound = history();
  const size_t first_batch = sound.find('\n', sound.find("checkpoint")) + 1;
  overwrite(history_files()[0].path, sound.substr(0, first_batch));
  open();
  turn_over();
  turn_over();
  EXPECT_EQ(log->report().damages, 1);
  log.reset();
  EXPECT_NE(problems().find("missing or moved"), std::string::npos) << problems();
  EXPECT_EQ(join(verify({.from = files()[0].first_sequence,
                         .history_from = history_files()[1].first_sequence})
                     .problems,
                 "\n"),
            "");
}

TEST_F(AuditHistoryTest, PruningDoesNotHideAnEditOfTheLog) {
  open();
  create("root-ca");
  log.reset();
  std::string forged = text();
  rewrite(forged.replace(forged.find("uid:1"), 5, "uid:9"));
  open();
  turn_over();
  turn_over();
  log.reset();
  EXPECT_NE(problems().find("was edited"), std::string::npos) << problems();
}

TEST_F(AuditHistoryTest, PruningDoesNotHideAStolenFile) {
  options.keep_files = 0;
  open();
  create("root-ca");
  fill_files(2);
  log.reset();
  std::filesystem::remove(files()[0].path);
  options.keep_files = 2;
  open();
  turn_over();
  turn_over();
  log.reset();
  EXPECT_NE(problems().find("missing: records 1 to"), std::string::npos) << problems();
}

TEST_F(AuditHistoryTest, WhatWasUnsignedIsNamedAsSuch) {
  sealed = true;
  open();
  create("root-ca");
  log.reset();
  sealed = false;
  open();
  turn_over();
  log.reset();
  EXPECT_EQ(problems(), "");
  EXPECT_EQ(verify().history.copied_unsigned, (std::vector<audit::RecordRange>{{1, 3}}));
}

TEST_F(AuditHistoryTest, ItsOlderFilesCanBeArchived) {
  open();
  while (history_files().size() < 2) {
    for (int i = 0; i < 10; ++i) create("key");
    turn_over();
  }
  log.reset();
  std::filesystem::remove(history_files()[0].path);
  open();
  turn_over();
  EXPECT_EQ(log->report().damages, 0);
  log.reset();
  EXPECT_NE(problems(), "");
  EXPECT_TRUE(verify({.history_from = history_files()[0].first_sequence}).problems.empty());
}

TEST(HistoryRations, AFloodSpendsOnlyItsOwnRation) {
  HistoryRations rations;
  const Clock::time_point now = Clock::now();
  EXPECT_TRUE(rations.take("uid:1", HistoryRations::kRecordsPerHour, now).ok());
  EXPECT_EQ(rations.take("uid:1", 1, now).error().retry_after, std::chrono::hours(1));
  EXPECT_TRUE(rations.take("uid:2", 1, now).ok());
  EXPECT_TRUE(rations.take("uid:1", 1, now + std::chrono::hours(1)).ok());
}

TEST(AuditSizes, PruningBeginsBeforeWritingStopsUnlessAllFilesAreKept) {
  for (int bits = 20; bits < 46; ++bits) {
    const AuditDisk disk{.capacity = uint64_t{1} << bits};
    const AuditSizes sizes({}, disk);
    EXPECT_GT(sizes.prune_below, sizes.stop_below + sizes.reserve);
    EXPECT_GT(sizes.warn_below, sizes.stop_below);
    EXPECT_LT(sizes.prune_below + sizes.history + 2 * sizes.file, disk.capacity);
    EXPECT_EQ(AuditSizes({.keep_files = 0}, disk).prune_below, 0);
  }
}

}  // namespace
}  // namespace pudica::observe
