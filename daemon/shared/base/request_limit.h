// The size of the largest request that the daemon takes.
#pragma once

#include <cstddef>

namespace pudica {

inline constexpr size_t kMaxRequestMib = 4;
inline constexpr size_t kMaxRequestBytes = kMaxRequestMib << 20;

}  // namespace pudica
