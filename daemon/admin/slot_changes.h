// What the daemon makes of a header's slots, none of which it can open.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/core/formats.h"

namespace pudica::admin {

// The split slot of `current` whose holders have signed `next`; empty if it has no split slot.
// The store checks all else, and takes only the revision after its own: so it takes `next` only
// while `current` is still its header.
Result<std::string> consenting_slot(const store::Header& current, std::string_view next,
                                    std::string_view consent);

// Those that `header` has and `other` lacks, as "slot 'a', 'b' (3 of 5 shares)"; or empty.
std::string slots_only_in(std::string_view header, std::string_view other);

// The names of the slots that one person can open, if there is a split one too.
std::vector<std::string> slots_beside_split(std::string_view header);

}  // namespace pudica::admin
