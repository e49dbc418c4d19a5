// What a completion queue delivers.
#pragma once

#include <functional>

namespace pudica::api {

// A queue's tag is the address of one of these.
using Event = std::function<void(bool ok)>;

}  // namespace pudica::api
