#include "shared/base/fair_queue.h"

#include <gtest/gtest.h>

namespace pudica {
namespace {

TEST(FairQueue, SharesByCostAndNotByCount) {
  FairQueue<char> queue(10000);
  for (int i = 0; i < 1000; ++i) {
    queue.push("costly", 'c', 10);
    queue.push("frugal", 'f', 1);
  }
  int costly = 0;
  for (int i = 0; i < 550; ++i) costly += queue.pop() == 'c' ? 1 : 0;
  EXPECT_NEAR(costly, 50, 1);
}

// Items of one letter make a group.
std::string pop_group(FairQueue<char>& queue, size_t most, uint64_t lead) {
  std::vector<char> group;
  queue.pop_group(group, most, lead, [first = queue.front()](char item) { return item == first; });
  return {group.begin(), group.end()};
}

TEST(FairQueue, AGroupPassesOnlyItemsOfClientsWhoseOldestItHas) {
  FairQueue<char> queue(1000);
  for (const char item : std::string("xyxzx")) queue.push("a", item, 10);
  for (const char item : std::string("zx")) queue.push("b", item, 10);
  queue.push("c", 'x', 10);
  EXPECT_EQ(pop_group(queue, 8, 100), "xxxx");
  EXPECT_EQ(pop_group(queue, 8, 100), "z");
  EXPECT_EQ(pop_group(queue, 8, 100), "x");
  EXPECT_EQ(pop_group(queue, 8, 100), "y");
  EXPECT_EQ(pop_group(queue, 8, 100), "z");
  EXPECT_TRUE(queue.empty());
  EXPECT_EQ(queue.cost(), 0U);
}

TEST(FairQueue, JoiningOthersGroupsGainsNoMoreThanTheLead) {
  FairQueue<char> queue(100000);
  for (int i = 0; i < 10000; ++i) {
    queue.push("joiner", 'x', 100);
    queue.push("costly", 'c', 2000);
  }
  int64_t lead = 0;
  for (int round = 0; round < 200; ++round) {
    queue.push("newcomer " + std::to_string(round), 'x', 1);
    const uint64_t before = queue.cost();
    const std::string group = pop_group(queue, queue.front() == 'c' ? 1 : 32, 2500);
    const auto served = static_cast<int64_t>((before - queue.cost()) / 100 * 100);
    lead += group[0] == 'c' ? -served : served;
    ASSERT_LT(lead, 2 * 32 * 100);
  }
}

TEST(FairQueue, ServesANewcomerAheadOfABacklog) {
  FairQueue<int> queue(1000);
  for (int i = 0; i < 100; ++i) queue.push("flood", i, 5);
  EXPECT_EQ(queue.pop(), 0);
  EXPECT_EQ(queue.cost_ahead("newcomer"), 5U);
  EXPECT_EQ(queue.cost_ahead("flood"), 99U * 5);
  queue.push("newcomer", -1, 5);
  EXPECT_EQ(queue.pop(), -1);
  EXPECT_EQ(queue.pop(), 1);
}

TEST(FairQueue, AStreamOfNewcomersStarvesNobody) {
  constexpr int kWaiting = 50;
  constexpr uint64_t kCost = 1000;
  FairQueue<std::string> queue(1000);
  int newcomers = 0;
  const auto add_newcomer = [&] { queue.push(std::to_string(++newcomers), "newcomer", kCost); };
  queue.push("regular", "first", kCost);
  while (newcomers < kWaiting) add_newcomer();
  EXPECT_EQ(queue.pop(), "first");

  const uint64_t expected = queue.cost_ahead("regular") / kCost;
  queue.push("regular", "second", kCost);
  uint64_t passed = 0;
  for (; passed < 10000 && queue.pop() != "second"; ++passed) add_newcomer();
  EXPECT_NEAR(passed, 2 * kWaiting, 5);
  EXPECT_NEAR(passed, expected, 5);
}

TEST(FairQueue, ADebtDoesNotMakeAShortQueueLookLong) {
  FairQueue<int> queue(1000);
  queue.push("costly", 0, 5'000'000);
  for (int i = 0; i < 100; ++i) queue.push(std::to_string(i), 1, 50'000);
  EXPECT_EQ(queue.pop(), 0);
  EXPECT_LE(queue.cost_ahead("costly"), 2U * 100 * 50'000);
}

TEST(FairQueue, LeavesRoomForOthersAndStaysBounded) {
  FairQueue<int> queue(100);
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    EXPECT_TRUE(queue.has_room(name, 1)) << name;
    while (queue.has_room(name, 1)) queue.push(name, 0, 1);
  }
  EXPECT_LE(queue.size(), 100U);
}

}  // namespace
}  // namespace pudica
