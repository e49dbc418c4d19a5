// The series that come from a Snapshot.
#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "observe/snapshot.h"

namespace pudica::observe {

std::vector<prometheus::MetricFamily> series_of(const Snapshot& snapshot);

}  // namespace pudica::observe
