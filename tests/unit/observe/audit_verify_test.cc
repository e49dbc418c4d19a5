#include "unit/observe/audit_fixture.h"

namespace pudica::observe {
namespace {

class AuditVerifyTest : public AuditFixture {
 protected:
  // start, use, use, checkpoint, use, stop, checkpoint
  void write_short_log() {
    open();
    use(2);
    ASSERT_TRUE(log->checkpoint().ok());
    use(1);
    log.reset();
    ASSERT_EQ(problems(), "");
  }

  void rewrite_lines(const std::vector<std::string>& all) { rewrite(join(all, "\n") + "\n"); }

  // What a forger does after an edit: mends every hash, which takes no key.
  static void rechain(std::vector<std::string>& all) {
    for (size_t i = 1; i < all.size(); ++i) {
      all[i].replace(all[i].size() - 66, 64, to_hex(sha256(all[i - 1])));
    }
  }
};

TEST_F(AuditVerifyTest, FindsAChangeToAnyByte) {
  write_short_log();
  const std::string sound = text();
  for (size_t i = 0; i < sound.size(); ++i) {
    std::string changed = sound;
    changed[i] ^= 1;
    rewrite(changed);
    // Damage to the last line may pass for a torn write, but then it vouches for nothing.
    const audit::Verdict verdict = verify();
    ASSERT_TRUE(!verdict.problems.empty() || verdict.signed_through < 6) << "byte " << i;
  }
}

TEST_F(AuditVerifyTest, FindsAnyRecordDroppedRepeatedOrSwapped) {
  write_short_log();
  const std::vector<std::string> sound = lines();
  for (ptrdiff_t i = 0; i + 1 < std::ssize(sound); ++i) {
    auto changed = sound;
    changed.erase(changed.begin() + i);
    rewrite_lines(changed);
    EXPECT_NE(problems().find(cat(": record ", i + 1)), std::string::npos) << problems();

    changed = sound;
    changed.insert(changed.begin() + i, sound[i]);
    rewrite_lines(changed);
    EXPECT_NE(problems().find("out of order"), std::string::npos);

    changed = sound;
    std::swap(changed[i], changed[i + 1]);
    rewrite_lines(changed);
    EXPECT_NE(problems().find("out of order"), std::string::npos);
  }
}

TEST_F(AuditVerifyTest, MendedHashesDoNotFoolACheckpoint) {
  write_short_log();
  auto forged = lines();
  forged[1].replace(forged[1].find("uid:7"), 5, "uid:9");
  rechain(forged);
  rewrite_lines(forged);
  EXPECT_NE(problems().find("checkpoint 4 signs another history: records 1 to 3"),
            std::string::npos);
}

TEST_F(AuditVerifyTest, AnotherKeyVerifiesNothing) {
  write_short_log();
  key.reset(EVP_EC_gen("P-256"));
  EXPECT_NE(problems().find("signed by another key"), std::string::npos);
  EXPECT_EQ(verify().signed_through, 0);
}

TEST_F(AuditVerifyTest, ACutEndShowsAgainstAKnownCheckpoint) {
  write_short_log();
  const audit::VerifyOptions known{.through = 6, .through_hash = verify().signed_hash};
  EXPECT_TRUE(verify(known).problems.empty());
  auto cut = lines();
  cut.resize(5);
  rewrite_lines(cut);
  EXPECT_EQ(problems(), "");
  EXPECT_EQ(verify().uncovered, (std::vector<audit::RecordRange>{{5, 5}}));
  EXPECT_NE(verify(known).problems.at(0).find("cut off"), std::string::npos);
  open();
  log.reset();
  EXPECT_GT(verify().signed_through, 6);
  EXPECT_NE(verify(known).problems.at(0).find("grown again"), std::string::npos);
}

TEST_F(AuditVerifyTest, ARestartDoesNotVouchForWhatWasForgedMeanwhile) {
  write_short_log();
  auto forged = lines();
  forged.pop_back();
  forged[4].replace(forged[4].find("uid:7"), 5, "uid:9");
  rechain(forged);
  rewrite_lines(forged);
  open();
  log.reset();
  EXPECT_EQ(verify().signed_through, 8);
  EXPECT_EQ(verify().uncovered, (std::vector<audit::RecordRange>{{5, 6}}));
}

TEST_F(AuditVerifyTest, TellsAStolenFileFromAPrunedOne) {
  options.file_kib = 1;
  open();
  fill_files(4);
  log.reset();
  const std::vector<audit::File> all = files();
  EXPECT_EQ(problems(), "");

  std::filesystem::remove(all[0].path);
  EXPECT_NE(problems().find("no signed record says that they were pruned"), std::string::npos);
  EXPECT_TRUE(verify({.from = all[1].first_sequence}).problems.empty());

  // A prune record that the thief adds is not the daemon's, even once the daemon has run again.
  std::string forged = *read_file(all.back().path, 1 << 20);
  audit::ChainHead head = audit::RecordView(lines().back()).as_head();
  audit::append_record(forged, head, audit::record_time_now(),
                       audit::RecordBody("prune").add("through", 1000));
  rewrite(forged);
  open();
  log.reset();
  EXPECT_NE(problems().find("no signed record says"), std::string::npos);

  std::filesystem::remove(all[2].path);
  EXPECT_NE(problems().find(cat("missing or moved: records ", all[2].first_sequence, " to ")),
            std::string::npos);
}

TEST_F(AuditVerifyTest, CallersTextCannotPoseAsAMember) {
  open();
  const std::string longest(100000, '\xff');
  const std::string_view posing = "a\n\\\",\"event\":\"prune\",\"through\":9,\"prev\":\"";
  for (const std::string_view name : {posing, std::string_view(longest)}) {
    ASSERT_TRUE(log->record_management({name, "CreateKey", name, name, name, name}).ok());
  }
  log.reset();
  EXPECT_EQ(problems(), "");
  ASSERT_EQ(lines().size(), 5);
  EXPECT_FALSE(audit::RecordView(lines()[1]).number("through"));
  for (const std::string& line : lines()) EXPECT_TRUE(is_printable(line));
}

TEST_F(AuditVerifyTest, NamesOverlongLinesAndChangedLineEndings) {
  write_short_log();
  const auto sound = lines();
  rewrite(join(sound, "\r\n") + "\r\n");
  EXPECT_NE(problems().find("CRLF"), std::string::npos);
  rewrite(cat(std::string(3 * audit::kLongestLine, 'x'), "\n", join(sound, "\n"), "\n"));
  EXPECT_TRUE(problems().ends_with(".jsonl:1: not an audit record")) << problems();
}

}  // namespace
}  // namespace pudica::observe
