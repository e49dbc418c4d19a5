// Kills a process at chosen system calls of its writes, and checks what is left.
//
// gRPC does not survive a fork, so only children touch a store, and on etcd these tests need a
// process in which no other test has run.
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "shared/base/file.h"
#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

bool is_entering_a_write(pid_t child) {
  static constexpr std::array kWrites{SYS_write,     SYS_pwrite64, SYS_fsync,  SYS_fdatasync,
                                      SYS_ftruncate, SYS_rename,   SYS_unlink, SYS_sendmsg};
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

// Runs `work` in a child, whose failures count here, and returns what it returns.
std::string in_child(const std::function<std::string()>& work) {
  const Fd answer(memfd_create("answer", 0));
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    [&]() noexcept { must(write_all(answer.get(), work(), "answer")); }();
    std::fflush(stdout);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "the child failed";
  return must(read_file(cat("/proc/self/fd/", answer.get()), 1 << 20));
}

struct Crash : testing::Test {
  Crash() { Epochs::get(); }

  // On a copy, which a request that the victim left under way to etcd cannot change.
  static std::string examine(const Site& victim,
                             const std::function<std::string(const Site&)>& check) {
    const Site copy;
    return in_child([&] {
      copy.copy_from(victim);
      return check(copy);
    });
  }

  // Runs `work` on a copy of `start` and kills it, at every `stride`th write, and once lets it end.
  // Returns all that `check` says of the remains.
  std::set<std::string> sweep(int stride, const std::function<void(const Site&)>& work,
                              const std::function<std::string(const Site&)>& check) const {
    std::set<std::string> findings;
    int kills = 0;
    for (bool killed = true; killed && !HasFailure(); kills += killed ? 1 : 0) {
      SCOPED_TRACE(cat("killed at write ", kills * stride));
      const Site victim;
      in_child([&] {
        victim.copy_from(start);
        return "";
      });
      killed = kill_at(kills * stride, [&] { work(victim); });
      findings.insert(examine(victim, check));
    }
    EXPECT_GT(kills, 2);
    return findings;
  }

  // PUDICA_LONG_TESTS is for the full count, and every write of each sweep.
  const bool thorough = std::getenv("PUDICA_LONG_TESTS") != nullptr;
  Site start;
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
    const std::unique_ptr<Store> store = must(start.unseal(engine));
    for (;; ++acknowledged) commit_number(*store, acknowledged + 1);
  };
  const auto check = [&](const Site& site) {
    Engine engine;
    Model found = read_all(*must(site.unseal(engine)));
    const int last = found.contains("first") ? std::stoi(found.extract("first").mapped()) : 0;
    EXPECT_TRUE(last == acknowledged || last == acknowledged + 1) << last << " " << acknowledged;
    Model expected;
    for (int number = 1; number <= last; ++number) expected[name_of(number % 500)] = cat(number);
    EXPECT_EQ(found, expected);
    return last > acknowledged ? "unacknowledged" : "";
  };
  std::mt19937 random(1);
  const int kills = (thorough ? 1000 : 120) / (on_etcd() ? 6 : 1);
  // On etcd the count of writes varies, so it may take more kills to hit what matters.
  bool between = false;
  for (int kill = 0; (kill < kills || !between || acknowledged <= 100) && !HasFailure(); ++kill) {
    ASSERT_LT(kill, 2000) << "no kill fell between the database and the anchor";
    ASSERT_TRUE(kill_at(static_cast<int>(random() % 90), commit_for_ever));
    between = examine(start, check) == "unacknowledged" || between;
  }
}

TEST_F(Crash, DuringInitLeavesAStoreThatWorks) {
  const auto use = [](const Site& site) {
    Engine engine;
    const std::unique_ptr<Store> store = must(site.unseal(engine));
    const std::string before = value_of(*store, "a");
    must(put(*store, "a", "1"));
    return before;
  };
  EXPECT_EQ(sweep(1, use, use), (std::set<std::string>{"absent", "1"}));
}

TEST_F(Crash, DuringRotationLeavesEveryKeyUnderOneMasterKey) {
  const std::string first_record = in_child([&] {
    Engine engine;
    const std::unique_ptr<Store> store = must(start.unseal(engine));
    fill(*store, 260, &engine);
    return must(store->get(Kind::kKey, "key-0000"))->contents.sealed;
  });
  const auto work = [](const Site& site) {
    Engine engine;
    must(rotate(*must(site.unseal(engine)), engine));
  };
  const auto check = [&](const Site& site) {
    const uint32_t epoch = must(Store::open(site.options()))->summary().master.epoch;
    Engine engine(epoch == 1 ? Epochs::get().first : Epochs::get().second);
    const std::unique_ptr<Store> store = must(site.unseal(engine));
    EXPECT_EQ(must(store->verify(no_progress)).good_rows, 260U);
    for (const char* name : {"key-0000", "key-0259"}) {
      EXPECT_TRUE(engine.sign(must(store->get(Kind::kKey, name))->contents.sealed).ok());
    }
    EXPECT_EQ(site.contents().find(first_record) != std::string::npos, epoch == 1);
    return cat(epoch);
  };
  EXPECT_EQ(sweep(thorough || on_etcd() ? 1 : 9, work, check), (std::set<std::string>{"1", "2"}));
}

TEST_F(Crash, DuringRestoreLeavesTheOldStoreOrTheBackup) {
  const std::string backup = in_child([&] {
    Engine engine;
    const std::unique_ptr<Store> store = must(start.unseal(engine));
    must(put(*store, "a", "backup"));
    const std::string bytes = back_up(*store);
    must(put(*store, "a", "old store"));
    return bytes;
  });
  const auto work = [&](const Site& site) { must(restore(site, backup, true)); };
  const auto check = [](const Site& site) {
    Engine engine;
    return value_of(*must(site.unseal(engine)), "a");
  };
  EXPECT_EQ(sweep(1, work, check), (std::set<std::string>{"backup", "old store"}));
}

}  // namespace
}  // namespace pudica::store::test
