#pragma once

#include <cstddef>

namespace pudica::api {

// The memory that this process has in RAM, without mapped files. It takes a few microseconds.
size_t resident_bytes();

}  // namespace pudica::api
