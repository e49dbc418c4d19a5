// grpc.reflection.v1alpha.ServerReflection.
#pragma once

#include "api/endpoint.h"

namespace pudica::api {

// Call it last, since it lists the others. // gRPC's own gives each stream a thread, and looks up
// names of any length.
void add_reflection(Endpoints& endpoints);

}  // namespace pudica::api
