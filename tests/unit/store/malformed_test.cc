// Pages and rows that are authentic, and yet not as docs/design/store.md lays down.
#include <gtest/gtest.h>

#include "shared/base/text.h"
#include "store/tree/tree.h"

namespace pudica::store {
namespace {

struct OnePage : View {
  Result<std::vector<std::string>> read(std::span<const std::string> /*names*/) override {
    return std::vector{page};
  }

  std::string page;
};

std::string outcome_of_finding(const std::string& page) {
  OnePage view;
  view.page = page;
  PageCache cache(1);
  const auto found = Tree(view, cache, {.root_page = sha256(page)}).find(Kind::kKey, "a");
  if (!found.ok()) return found.error().reason;
  return found->has_value() ? "found" : "absent";
}

TEST(Malformed, APageIsDamaged) {
  const std::string payload(32, 'p');
  const std::string page = std::string{0, 2, 0, 1, 'a'} + payload;
  ASSERT_EQ(outcome_of_finding(page), "found");
  for (size_t size = 0; size < page.size(); ++size) {
    EXPECT_EQ(outcome_of_finding(page.substr(0, size)), "STORE_DAMAGED") << size;
  }
  EXPECT_EQ(outcome_of_finding(page + "x"), "STORE_DAMAGED");
  EXPECT_EQ(outcome_of_finding(page + std::string{0, 0} + payload), "STORE_DAMAGED");
}

TEST(Malformed, ARowThatFitsNoPageIsRefused) {
  const auto decodes = [](size_t name_size, size_t identifier_size) {
    const Binding binding{.name = std::string(name_size, 'n'),
                          .identifier = std::string(identifier_size, 'i')};
    return decode_row(encode(StoredRow{binding})).has_value();
  };
  EXPECT_TRUE(decodes(kMaxNameSize, kIdentifierSize));
  EXPECT_FALSE(decodes(kMaxNameSize + 1, kIdentifierSize));
  EXPECT_FALSE(decodes(1, kIdentifierSize - 1));
  EXPECT_FALSE(decodes(1, kIdentifierSize + 1));
}

}  // namespace
}  // namespace pudica::store
