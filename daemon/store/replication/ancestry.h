// The ancestry of the heads of a shared store.
//
// A node does not see each head that the others write, and a higher generation alone could be that
// of a fork which leaves out a change. So each head names the one before it, and recent heads stay
// in the backend, where a node can trace its way from the last one that it knew to the newest.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "store/core/backend.h"
#include "store/core/formats.h"
#include "store/replication/root.h"

namespace pudica::store {

inline constexpr uint64_t kKeptHeads = 32768;

std::string past_head_entry(uint64_t generation);

// Makes `head` the successor of `previous_head`, and lists in it the rows that `writes` change.
void link_head(Head& head, std::string_view previous_head, const Writes& writes);

// Adds to `writes` a lasting copy of the head, and the removal of one that is too old.
void keep_head(uint64_t generation, const std::string& stored_head, Writes& writes);

// The rows that changed between `known` and `stored_head`, or nothing if the second cannot be shown
// to descend from the first, or only by a head whose digest is `refused`. The answer is as
// authentic as `stored_head` is.
Result<std::optional<std::set<RowName>>> changes_since(View& view, const Root& known,
                                                       const std::string& stored_head,
                                                       const std::set<std::string>& refused = {});

}  // namespace pudica::store
