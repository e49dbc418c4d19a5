#include <sys/socket.h>

#include "api/connections/table.h"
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

}  // namespace
}  // namespace pudica::api
