#include "unseal/quorum.h"

#include <strings.h>

#include <algorithm>

#include "shared/base/text.h"
#include "store/core/formats.h"
#include "unseal/open_header.h"

namespace pudica::unseal {
namespace {

Error foreign(const Share& share, std::string_view why) {
  return {Category::kUnauthenticated, "SHARE_FOREIGN",
          cat(describe_share(share), " is foreign: ", why)};
}

}  // namespace

Quorum::Quorum(std::string_view header)
    : store_(short_store_name(store::decode_header(header).value_or(store::Header()).store_id)),
      slots_(list_slots(header)) {}

Result<size_t> Quorum::slot_of(const Share& share) const {
  if (share.store != store_) {
    return foreign(share,
                   cat("it is of store ", printable(share.store), "; give one of store ", store_));
  }
  bool is_named = false;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const SlotInfo& slot = slots_[i];
    if (!slot.split || strcasecmp(slot.name.c_str(), share.slot.c_str()) != 0) continue;
    is_named = true;
    if (PUDICA_TRY(is_share_of(*slot.split, share))) return i;
  }
  return foreign(share, is_named ? "it is from another time that the slot was split; give one of "
                                   "the shares that were current for this store or backup"
                                 : "this store or backup has no such split slot; give another");
}

Result<> Quorum::add(std::string_view line, std::optional<uint32_t> uid) {
  Share share = PUDICA_TRY(parse_share(line));
  const size_t slot = PUDICA_TRY(slot_of(share));
  if (!is_empty() && slot != chosen_) {
    return foreign(share, cat("the shares before it are of slot ", quote(slots_[chosen_].name),
                              "; give one of those"));
  }
  if (std::ranges::count(given_, share.number, &GivenShare::number) > 0) {
    return Error{Category::kUnauthenticated, "SHARE_REPEATED",
                 cat(describe_share(share), " is repeated; give another holder's")};
  }
  chosen_ = slot;
  points_.push_back({static_cast<uint8_t>(share.number), std::move(share.value)});
  given_.push_back({share.number, uid});
  std::ranges::sort(given_, {}, &GivenShare::number);
  return {};
}

bool Quorum::has_only_split_slots() const {
  return has_split_slot() && one_person_slots(slots_).empty();
}

bool Quorum::is_complete() const {
  return !is_empty() && given_.size() >= slots_[chosen_].split->threshold;
}

std::string Quorum::progress() const {
  if (is_empty()) return "no share has been given";
  std::vector<std::string> numbers;
  numbers.reserve(given_.size());
  for (const GivenShare& share : given_) numbers.push_back(cat(share.number));
  const SlotInfo& slot = slots_[chosen_];
  return cat("slot ", quote(slot.name), " needs ", slot.split->threshold, " shares, and has ",
             given_.size(), given_.size() == 1 ? " (number " : " (numbers ", join(numbers, ", "),
             ")");
}

Result<SlotSecret> Quorum::combine() const {
  if (is_complete()) return SlotSecret{interpolate(points_), given_};
  return Error{Category::kUnauthenticated, "TOO_FEW_SHARES",
               cat("too few shares: ", progress(), "; try again with more holders")};
}

}  // namespace pudica::unseal
