// Kills a process at chosen system calls of its writes, and checks what is left.
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <random>

#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

bool is_entering_a_write(pid_t child) {
  static constexpr std::array kWrites{SYS_write,     SYS_pwrite64, SYS_fsync, SYS_fdatasync,
                                      SYS_ftruncate, SYS_rename,   SYS_unlink};
  __ptrace_syscall_info call{};
  ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call);
  return call.op == PTRACE_SYSCALL_INFO_ENTRY && std::ranges::count(kWrites, call.entry.nr) > 0;
}

// Runs `work` in a child, and kills that as its main thread begins write number `fatal`. Returns
// whether it came to that. This process must have no other thread.
bool kill_at(int fatal, const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0) _exit(2);
    raise(SIGSTOP);
    [&]() noexcept { work(); }();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
  for (int writes = 0, signal = 0; WIFSTOPPED(status);) {
    ptrace(PTRACE_SYSCALL, child, 0, signal);
    waitpid(child, &status, 0);
    signal = WSTOPSIG(status) == (SIGTRAP | 0x80) ? 0 : WSTOPSIG(status);
    if (WIFSTOPPED(status) && is_entering_a_write(child) && writes++ == fatal) {
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      return true;
    }
  }
  EXPECT_EQ(status, 0) << "the child failed by itself";
  return false;
}

struct Crash : testing::Test {
  Crash() { Epochs::get(); }

  // Calls `check` on a copy of `start` after a kill at every `stride`th write of `work`, and once
  // more after it has run to its end.
  void sweep(int stride, const std::function<void()>& work, const std::function<void()>& check) {
    for (int fatal = 0, killed = 1; killed != 0 && !HasFailure(); fatal += stride) {
      SCOPED_TRACE(cat("killed at write ", fatal));
      site.copy_from(start);
      killed = kill_at(fatal, work) ? 1 : 0;
      check();
    }
  }

  // PUDICA_LONG_TESTS is for the full count, and every write of each sweep.
  const bool thorough = std::getenv("PUDICA_LONG_TESTS") != nullptr;
  Site start;
  Site site;
};

// Commit number n sets two rows to n, so that half of a commit would show.
void commit_number(Store& store, int number) {
  const std::vector<Change> changes{
      {Kind::kKey, "first", std::nullopt, Contents{cat(number)}},
      {Kind::kKey, name_of(number % 500), std::nullopt, Contents{cat(number)}}};
  must(store.commit(changes));
}

// One store lives through all of the kills, of which some hit its recovery from the one before.
TEST_F(Crash, DuringCommitsLosesNothingThatWasAcknowledged) {
  auto& acknowledged = *static_cast<int*>(
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto commit_for_ever = [&] {
    Engine engine;
    const std::unique_ptr<Store> store = must(site.unseal(engine));
    for (;; ++acknowledged) commit_number(*store, acknowledged + 1);
  };
  std::mt19937 random(1);
  int recovered_unacknowledged = 0;
  for (int kill = 0; kill < (thorough ? 1000 : 120) && !HasFailure(); ++kill) {
    ASSERT_TRUE(kill_at(static_cast<int>(random() % 90), commit_for_ever));
    // On a copy, so that the next child has to recover by itself.
    start.copy_from(site);
    Engine engine;
    const std::unique_ptr<Store> store = must(start.unseal(engine));
    Model found = read_all(*store);
    const int last = found.contains("first") ? std::stoi(found.extract("first").mapped()) : 0;
    EXPECT_TRUE(last == acknowledged || last == acknowledged + 1) << last << " " << acknowledged;
    recovered_unacknowledged += last - acknowledged;
    Model expected;
    for (int number = 1; number <= last; ++number) expected[name_of(number % 500)] = cat(number);
    EXPECT_EQ(found, expected);
  }
  EXPECT_GT(acknowledged, 100);
  EXPECT_GT(recovered_unacknowledged, 0) << "no kill fell between the database and the anchor";
}

TEST_F(Crash, DuringInitLeavesAStoreThatWorks) {
  const auto use = [&] {
    Engine engine;
    must(put(*must(site.unseal(engine)), "a", "1"));
  };
  sweep(1, use, use);
}

TEST_F(Crash, DuringRotationLeavesEveryKeyUnderOneMasterKey) {
  {
    Engine engine;
    fill(*must(start.unseal(engine)), 260, &engine);
  }
  std::set<uint32_t> epochs;
  const auto work = [&] {
    Engine engine;
    must(rotate(*must(site.unseal(engine)), engine));
  };
  sweep(thorough ? 1 : 9, work, [&] {
    const uint32_t epoch = must(Store::open(site.options()))->summary().master.epoch;
    epochs.insert(epoch);
    Engine engine(epoch == 1 ? Epochs::get().first : Epochs::get().second);
    const std::unique_ptr<Store> store = must(site.unseal(engine));
    EXPECT_EQ(must(store->ledger().verify(no_progress)).good_rows, 260U);
    for (const char* name : {"key-0000", "key-0259"}) {
      EXPECT_TRUE(engine.sign(must(store->get(Kind::kKey, name))->contents.sealed).ok());
    }
  });
  EXPECT_EQ(epochs, (std::set<uint32_t>{1, 2}));
}

TEST_F(Crash, DuringRestoreLeavesTheOldStoreOrTheBackup) {
  std::string backup;
  {
    Engine engine;
    const std::unique_ptr<Store> store = must(start.unseal(engine));
    must(put(*store, "a", "backup"));
    backup = back_up(*store);
    must(put(*store, "a", "old store"));
  }
  std::set<std::string> values;
  sweep(
      1, [&] { must(restore(site, backup, true)); },
      [&] {
        Engine engine;
        values.insert(value_of(*must(site.unseal(engine)), "a"));
      });
  EXPECT_EQ(values, (std::set<std::string>{"backup", "old store"}));
}

}  // namespace
}  // namespace pudica::store::test
