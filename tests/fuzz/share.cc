// An input is a file of shares, given to a slot of 3 of 5. Or else it is edits of four good shares,
// whose sites are the slot's header, then each share's store, slot, number and value, which go
// under a right checksum, and then its whole line.
#include "unseal/share.h"

#include "engine/record.h"
#include "fuzz.h"
#include "pudica/v1/stored.pb.h"
#include "shared/secrets/input.h"
#include "unseal/quorum.h"

namespace pudica::fuzz {
namespace {

enum class ShareSite : uint8_t { kHeader, kStore, kSlot, kNumber, kValue, kLine, kCount };

struct SplitSlot {
  std::string header;
  std::vector<unseal::Share> shares;
  std::string secret;
};

const SplitSlot& split_slot() {
  static const SplitSlot made = [] {
    v1::stored::Header header;
    header.set_store_id(std::string(16, 's'));
    header.set_master(std::string(sizeof(pudica_master_info), 'm'));
    const std::string master_key(32, 'k');
    SplitSlot slot;
    slot.shares = must(unseal::make_split_slot({"Root", 3, 5}, {header.store_id(), master_key},
                                               *header.add_slots()));
    slot.header = header.SerializeAsString();
    unseal::Quorum all(slot.header);
    for (const unseal::Share& share : slot.shares)
      must(all.add(unseal::format_share(share).view()));
    slot.secret = must(all.combine()).secret.view();
    return slot;
  }();
  return made;
}

void check_share_line(std::string_view line) {
  (void)unseal::looks_like_share(line);
  const Result<unseal::Share> share = unseal::parse_share(line);
  if (!succeeded(share)) return;
  const unseal::Share again = must(unseal::parse_share(unseal::format_share(*share).view()));
  require(again.number == share->number && again.value.view() == share->value.view(),
          "a share that is taken can be written and read again");
}

bool run_share(Input input) {
  const SplitSlot& slot = split_slot();
  const bool is_file = input.next() % 2 != 0;
  std::string file(is_file ? input.rest() : "");
  Spoiler spoiler(input);
  const auto spoil = [&](ShareSite site, std::string_view bytes) {
    return spoiler(static_cast<size_t>(site), std::string(bytes));
  };
  for (const unseal::Share& good : std::span(slot.shares).first(is_file ? 0 : 4)) {
    unseal::Share share{spoil(ShareSite::kStore, good.store), spoil(ShareSite::kSlot, good.slot),
                        Input(spoil(ShareSite::kNumber, bytes_of(good.number))).next<uint32_t>(),
                        Secret::copy_of(spoil(ShareSite::kValue, good.value.view()))};
    share.value.resize(unseal::kShareSize);
    file += spoil(ShareSite::kLine, unseal::format_share(share).view()) + "\n";
  }

  const std::string header = spoil(ShareSite::kHeader, slot.header);
  unseal::Quorum quorum(header);
  const Secret text = as_utf8(file);
  bool has_a_share = false;
  for (const std::string_view line : unseal::share_lines(text.view())) {
    if (succeeded(quorum.add(line))) check_share_line(line);
    has_a_share = has_a_share || unseal::looks_like_share(line);
  }
  const Result<unseal::SlotSecret> combined = quorum.combine();
  if (!succeeded(combined)) return is_file && has_a_share;
  require(header != slot.header || combined->secret.view() == slot.secret,
          "shares that are taken combine to the slot's secret");
  return true;
}

Seeds share_seeds() {
  const unseal::Share other{"73737373", "root", 2, Secret(unseal::kShareSize)};
  Seeds seeds{cat("\1# Bob's\r\n", unseal::format_share(other).view(), "\r\n")};
  Spoiler::add_seeds(seeds, std::string(1, '\0'), static_cast<size_t>(ShareSite::kCount));
  return seeds;
}

}  // namespace

Target share_target() { return {share_seeds, run_share}; }

}  // namespace pudica::fuzz
