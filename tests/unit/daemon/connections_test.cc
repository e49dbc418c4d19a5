#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "api/connections/read_meter.h"
#include "shared/base/text.h"
#include "unit/daemon/rig.h"

namespace pudica::api {
namespace {

class Connections : public testing::Test {
 protected:
  Result<Fd> connect_as(uint32_t uid) {
    const std::string name = cat("uid:", uid);
    const Holder holder{uid == 0 ? Holder::Kind::kOwner : Holder::Kind::kGranted, name};
    return table_.admit(Fd(socket(AF_UNIX, SOCK_STREAM, 0)), {name, uid}, holder);
  }

  std::vector<Fd> hold(std::initializer_list<uint32_t> uids) {
    std::vector<Fd> held;
    for (const uint32_t uid : uids) held.push_back(must(connect_as(uid)));
    return held;
  }

  ConnectionTable::Pointer find(int descriptor) { return table_.find(cat("fd:", descriptor)); }

  std::vector<std::string> hits_;
  ConnectionTable table_{{.connections = 4, .connections_per_peer = 3},
                         [this](std::string_view bound, std::string_view identity) {
                           hits_.push_back(cat(bound, " ", identity));
                         }};
};

TEST_F(Connections, AClosedDescriptorKeepsItsUid) {
  const int first = must(connect_as(1)).get();
  const int second = must(connect_as(2)).get();
  EXPECT_EQ(find(first)->peer.uid, 1U);
  EXPECT_EQ(find(second)->peer.uid, 2U);
  EXPECT_EQ(must(connect_as(1)).get(), first);
  EXPECT_EQ(must(connect_as(2)).get(), second);
}

TEST_F(Connections, OnePeerCannotTakeThemAll) {
  std::vector<Fd> held = hold({1, 1, 1});
  EXPECT_EQ(outcome(connect_as(1)), "OVERLOADED");
  EXPECT_EQ(hits_, std::vector<std::string>{"connections uid:1"});
  held.erase(held.begin());
  EXPECT_EQ(outcome(connect_as(1)), "OK");
}

TEST_F(Connections, ThePeerWithMostGivesUpAnIdleOne) {
  const std::vector<Fd> held = hold({1, 1, 1, 2});
  const ConnectionTable::Pointer busy = find(held[0].get());
  table_.begin_call(*busy, busy->holder);
  const Fd newcomer = must(connect_as(3));
  EXPECT_TRUE(table_.note_read(held[0].get(), 1));
  EXPECT_FALSE(table_.note_read(held[1].get(), 1));
  EXPECT_EQ(outcome(connect_as(3)), "OVERLOADED");
  EXPECT_EQ(hits_, (std::vector<std::string>{"connections uid:1", "connections uid:3"}));
}

TEST_F(Connections, TheOwnerGetsInWhenAllAreTaken) {
  const std::vector<Fd> held = hold({1, 2, 3, 4});
  EXPECT_EQ(outcome(connect_as(5)), "OVERLOADED");
  EXPECT_EQ(outcome(connect_as(0)), "OK");
}

TEST_F(Connections, ABarTakesAllOfAnIdentityButNeverTheOwner) {
  const std::vector<Fd> held = hold({1, 1, 0, 0});
  table_.bar(held[0].get());
  table_.bar(held[2].get());
  EXPECT_FALSE(table_.note_read(held[1].get(), 1));
  EXPECT_TRUE(table_.note_read(held[3].get(), 1));
  EXPECT_EQ(outcome(connect_as(1)), "OVERLOADED");
  EXPECT_EQ(outcome(connect_as(0)), "OK");
}

TEST(SharedAllowance, ANewcomerOutlastsAFloodThoughItWeighsALittleMore) {
  ConnectionTable table({}, [](std::string_view, std::string_view) {});
  const auto connect_as = [&](uint32_t uid) {
    return must(
        table.admit(Fd(socket(AF_UNIX, SOCK_STREAM, 0)), {cat("uid:", uid), uid}, kNoGrant));
  };
  const Fd newcomer = connect_as(1);
  ASSERT_TRUE(table.note_read(newcomer.get(), 3000));
  std::vector<Fd> flood(400);
  for (Fd& each : flood) each = connect_as(2);
  EXPECT_FALSE(table.note_read(flood.front().get(), 1));
  EXPECT_TRUE(table.note_read(newcomer.get(), 1));
}

TEST_F(Connections, FramingDoesNotAddUpBesideAnIdleStream) {
  const Fd held = must(connect_as(1));
  Connection& connection = *find(held.get());
  table_.await_request(connection);
  for (int call = 0; call < 1000; ++call) {
    table_.await_request(connection);
    ASSERT_TRUE(table_.note_read(held.get(), 150));
    table_.end_request(connection, 50);
  }
  ASSERT_TRUE(table_.note_read(held.get(), 7000));
  EXPECT_EQ(connection.undelivered(), 7000U);
}

TEST_F(Connections, ADroppedNumberDoesNotHarmItsNextOwner) {
  int number = 0;
  {
    const Fd dropped = must(connect_as(1));
    table_.bar(number = dropped.get());
  }
  const Fd other(socket(AF_UNIX, SOCK_STREAM, 0));
  ASSERT_EQ(other.get(), number);
  EXPECT_TRUE(table_.note_read(number, 1));
}

// Reads as gRPC does, with `work` standing for what it makes of the bytes.
class Turns : public Connections {
 protected:
  bool survives(const std::function<void()>& work) {
    const ReadMeter meter(table_, 1);
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    const Fd caller(ends[1]);
    const Fd ours =
        must(table_.admit(Fd(ends[0]), {"uid:1", 1}, {Holder::Kind::kGranted, "uid:1"}));
    const auto read_some = [&] {
      std::string bytes(40'000, 'x');
      must(write_all(caller.get(), bytes, "the socket"));
      iovec buffer{bytes.data(), bytes.size()};
      msghdr message{.msg_iov = &buffer, .msg_iovlen = 1};
      return recvmsg(ours.get(), &message, MSG_WAITALL) > 0;
    };
    ReadMeter::begin_turn();
    EXPECT_TRUE(read_some());
    work();
    return read_some();
  }

  static void spend_time() {
    timespec start{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (timespec now = start;
         (now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1'000'000 < 400;) {
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
  }

  static void spend_memory() {
    constexpr size_t kSize = size_t{40} << 20;
    void* pages = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, kSize, MADV_NOHUGEPAGE);
    explicit_bzero(pages, kSize);
    munmap(pages, kSize);
  }
};

TEST_F(Turns, OneThatTakesLongIsBarred) {
  EXPECT_FALSE(survives(spend_time));
  EXPECT_EQ(hits_, std::vector<std::string>{"parsing_time uid:1"});
}

TEST_F(Turns, OneThatTakesMuchMemoryIsBarred) { EXPECT_FALSE(survives(spend_memory)); }

TEST_F(Turns, NobodyAnswersForOtherTurnsOrThreads) {
  EXPECT_TRUE(survives([] {
    spend_time();
    ReadMeter::begin_turn();
  }));
  EXPECT_TRUE(survives([] { std::jthread other(spend_memory); }));
}

}  // namespace
}  // namespace pudica::api
