// The stored count of a daily cap. Each date has its own, so that a clock which jumps neither locks
// the days in between nor finds a spent day whole again.
#pragma once

#include <cstdint>

namespace pudica::v1::stored {
class DailyUse;
}

namespace pudica::policy {

// Makes `use.day()` and `use.reserved()` the count to charge while the clock says `today`.
// `first_day` is for a new row: the earliest on which a right clock could have charged it.
void turn_to_day(v1::stored::DailyUse& use, int64_t today, int64_t first_day);

// Takes `count` operations off what is reserved for `day`, if that is still known.
void give_back(v1::stored::DailyUse& use, int64_t day, uint64_t count);

// How much to reserve after `reserved`. A crash loses the rest of a block, and each costs a commit.
uint64_t next_block(uint64_t cap, uint64_t reserved, bool commits_wear_a_tpm);

}  // namespace pudica::policy
