#include <sys/resource.h>

#include <csignal>

#include "observe/audit_retention.h"
#include "unit/observe/audit_fixture.h"

namespace pudica::observe {
namespace {

using AuditLogTest = AuditFixture;

// Makes writes past a size fail part-way, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(AuditLogTest, AUseIsInTheFileWhenTheCallReturns) {
  open();
  use(1);
  ASSERT_EQ(lines("use").size(), 1);
  EXPECT_NE(lines("use")[0].find(R"("event":"use","who":"uid:7","action":"Sign","key":"web",)"
                                 R"("digest":"0102","outcome":"OK","prev":")"),
            std::string::npos);
}

TEST_F(AuditLogTest, UsesThatShareTheirTextAreRecordedAsTheyWouldBeAlone) {
  const std::string long_one(200, 'a');
  const std::string long_other(200, 'b');
  std::vector<audit::Event> events;
  for (const std::string_view digest : std::initializer_list<std::string_view>{
           "ab", "cd", "ef", "ghi", "jkl", "", "", long_one, long_other, "mn"}) {
    events.emplace_back(kSign).digest = digest;
  }
  events.emplace_back(kSign).outcome = "KEY_DISABLED";
  events.emplace_back(kSign).key = "other";
  open();
  ASSERT_TRUE(log->record_uses(events).ok());
  const std::vector<std::string> written = lines("use");
  ASSERT_EQ(written.size(), events.size());
  for (size_t i = 0; i < events.size(); ++i) {
    EXPECT_EQ(audit::RecordView(written[i]).body(), audit::RecordBody("use", events[i]).json());
  }
  ASSERT_TRUE(log->checkpoint().ok());
  EXPECT_EQ(problems(), "");
}

TEST_F(AuditLogTest, CheckpointsComeByThemselvesAndStopWhenIdle) {
  options.checkpoint_seconds = 1;
  open();
  use(3);
  ASSERT_TRUE(eventually([&] { return log->report().checkpoint_sequence >= 4; }));
  EXPECT_TRUE(verify().uncovered.empty());
  const std::string before = text();
  EXPECT_TRUE(log->checkpoint().ok());
  EXPECT_EQ(text(), before);
}

TEST_F(AuditLogTest, ManyThreadsMakeOneChain) {
  options.file_kib = 16;
  options.keep_files = 0;
  open();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i) {
        use(2);
        log->record_refusal({.who = "uid:8", .outcome = "DENIED"});
        if (i % 50 != 0) continue;
        EXPECT_TRUE(log->record_management({.action = "DisableKey"}).ok());
        EXPECT_TRUE(log->checkpoint().ok());
      }
    });
  }
  threads.clear();
  log.reset();

  EXPECT_EQ(problems(), "");
  EXPECT_TRUE(verify().uncovered.empty());
  EXPECT_EQ(lines("use").size(), 1600);
  EXPECT_EQ(lines("management").size(), 16);
  uint64_t refusals = 0;
  for (const auto& line : lines("refusal"))
    refusals += audit::RecordView(line).number("count").value_or(0);
  EXPECT_EQ(refusals, 800);
  EXPECT_LT(lines("refusal").size(), 40);
}

TEST_F(AuditLogTest, AFullDiskStopsUsesAndLosesNoManagementRecord) {
  open();
  {
    const FileSizeLimit limit(text().size() + 50);
    const Result<> used = log->record_uses({&kSign, 1});
    ASSERT_FALSE(used.ok());
    EXPECT_EQ(used.error().reason, "AUDIT_FAILED");
    EXPECT_FALSE(log->writable().ok());
    EXPECT_FALSE(log->record_management({.action = "seal"}).ok());
    log->record_refusal({.outcome = "AUDIT_FAILED"});
  }
  ASSERT_TRUE(eventually([&] { return log->writable().ok(); }));
  use(1);
  log.reset();

  EXPECT_EQ(problems(), "");
  for (const char* event : {"use", "management", "refusal", "resume"}) {
    EXPECT_EQ(lines(event).size(), 1) << event;
  }
}

TEST_F(AuditLogTest, ATornRecordIsQuotedByTheNextStart) {
  open();
  log.reset();
  rewrite(text() + R"({"v":1,"seq":4,"ti)");
  EXPECT_TRUE(verify().torn_end);
  open();
  log.reset();
  EXPECT_EQ(problems(), "");
  EXPECT_NE(lines("start")[1].find(R"("torn":"{\"v\":1,\"seq\":4,\"ti")"), std::string::npos);
}

TEST_F(AuditLogTest, ACrashJustAfterARotationLeavesTheChainWhole) {
  open();
  log.reset();
  ASSERT_TRUE(replace_file(audit::file_at(options.path, lines().size() + 1).path, "").ok());
  open();
  EXPECT_EQ(problems(), "");
  EXPECT_EQ(lines("start").size(), 2);
}

TEST_F(AuditLogTest, RefusesAFolderInUseOrOfANewerFormat) {
  open();
  EXPECT_FALSE(try_open().ok());
  log.reset();
  const std::string newer = text() + "{\"v\":2,\"seq\":4}\n";
  rewrite(newer);
  EXPECT_NE(try_open().error().message.find("newer"), std::string::npos);
  EXPECT_EQ(text(), newer);
}

TEST_F(AuditLogTest, PutsBackALiveFileThatHasLostItsName) {
  const std::function<void(const std::string&)> meddlers[] = {
      [](const std::string& path) { std::filesystem::remove(path); },
      [](const std::string& path) { EXPECT_TRUE(replace_file(path, "another\n").ok()); },
      [&](const std::string&) { std::filesystem::remove_all(options.path); }};
  open();
  uint64_t times = 0;
  for (const auto& meddle : meddlers) {
    use(1);
    meddle(files()[0].path);
    ++times;
    ASSERT_TRUE(eventually([&] { return log->report().damages == times; }));
    EXPECT_EQ(lines("use").size(), times);
    EXPECT_FALSE(try_open().ok());
  }
  log.reset();
  EXPECT_TRUE(problems().starts_with("the daemon found damage")) << problems();
  EXPECT_TRUE(verify({.from = verify().damaged_at + 1}).problems.empty());
}

TEST_F(AuditLogTest, LeavesALiveFileThatWasCutOrAddedTo) {
  open();
  for (const int change : {-10, 10}) {
    use(1);
    const uint64_t before = log->report().damages;
    const std::string path = files().back().path;
    std::filesystem::resize_file(path, std::filesystem::file_size(path) + change);
    ASSERT_TRUE(eventually([&] { return log->report().damages > before; }));
    EXPECT_NE(files().back().path, path);
  }
  open();
  EXPECT_NE(text().find("was cut short"), std::string::npos);
  EXPECT_NE(text().find("was written to by another program"), std::string::npos);
  EXPECT_NE(problems().find("not an audit record"), std::string::npos);
}

TEST_F(AuditLogTest, ClosesAFullFileWhoseRecordsAreAllSynced) {
  options.file_kib = 1;
  sealed = true;
  open();
  for (size_t count = 1; count <= 3; ++count) {
    while (std::filesystem::file_size(files()[count - 1].path) < 1024) {
      ASSERT_TRUE(log->record_management({.action = "DisableKey"}).ok());
    }
    ASSERT_TRUE(eventually([&] { return files().size() > count; }));
  }
}

TEST_F(AuditLogTest, PrunesByCountAndStillVerifies) {
  options.file_kib = 1;
  options.keep_files = 4;
  open();
  fill_files(8);
  ASSERT_TRUE(eventually([&] { return files().size() <= 4; }));
  log.reset();
  EXPECT_GT(verify().records.first, 1);
  EXPECT_EQ(problems(), "");
}

TEST_F(AuditLogTest, NeverPrunesWithoutASignature) {
  options.file_kib = 1;
  options.keep_files = 2;
  sealed = true;
  open();
  fill_files(4);
  EXPECT_EQ(files()[0].first_sequence, 1);
  sealed = false;
  EXPECT_TRUE(eventually([&] { return files().size() == 2; }));
}

TEST_F(AuditLogTest, PrunesByAgeButNotOnTheWallClockAlone) {
  using std::chrono::hours;
  options = {.path = options.path, .file_kib = 1, .keep_files = 0, .keep_days = 2};
  open();
  fill_files(4);
  const std::vector<audit::File> old = files();
  const auto written = std::filesystem::file_time_type::clock::now();
  std::filesystem::last_write_time(old[0].path, written - hours(49));
  std::filesystem::last_write_time(old[1].path, written - hours(47));
  fill_files(2);
  log.reset();
  ASSERT_EQ(files()[0].path, old[0].path);

  const int64_t now = unix_seconds();
  const int64_t ahead = now + int64_t{400} * 86400;
  const int64_t this_morning = now - int64_t{7} * 3600;
  const auto expired = [&](int64_t started, hours running, int64_t clock) {
    return count_expired_files(options, files(), time_for_ageing(started, running, clock));
  };
  EXPECT_EQ(expired(this_morning, hours(7), now), 1);
  EXPECT_EQ(expired(this_morning, hours(7), ahead), 1);  // It jumped during the run.
  EXPECT_EQ(expired(ahead, hours(1), ahead), 0);         // It was wrong at the start,
  EXPECT_EQ(expired(ahead, hours(7), now), 1);           // and was put right.
}

}  // namespace
}  // namespace pudica::observe
