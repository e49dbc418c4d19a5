#include "api/connections.h"

#include <sys/socket.h>

#include "shared/base/text.h"
#include "unit/daemon/rig.h"

namespace pudica::api {
namespace {

Result<Fd> connect_as(Connections& connections, uint32_t uid) {
  return connections.admit(Fd(socket(AF_UNIX, SOCK_STREAM, 0)), {cat("uid:", uid), uid});
}

TEST(Connections, AClosedDescriptorKeepsItsUid) {
  Connections connections(10, 10);
  const int first = must(connect_as(connections, 1)).get();
  const int second = must(connect_as(connections, 2)).get();
  EXPECT_EQ(connections.uid_of(first), 1U);
  EXPECT_EQ(connections.uid_of(second), 2U);
  EXPECT_EQ(must(connect_as(connections, 1)).get(), first);
  EXPECT_EQ(must(connect_as(connections, 2)).get(), second);
}

TEST(Connections, OnePeerCannotTakeThemAll) {
  Connections connections(3, 2);
  std::vector<Fd> held;
  for (const uint32_t uid : {1, 1}) held.push_back(must(connect_as(connections, uid)));
  EXPECT_EQ(outcome(connect_as(connections, 1)), "OVERLOADED");
  held.push_back(must(connect_as(connections, 2)));
  EXPECT_EQ(outcome(connect_as(connections, 3)), "OVERLOADED");
  held.erase(held.begin());
  EXPECT_EQ(outcome(connect_as(connections, 1)), "OK");
}

}  // namespace
}  // namespace pudica::api
