// Makes a call of a pod go to the key thread.
#pragma once

#include "peapods/compiler/marks.h"

namespace pudica::peapods {

// Each pod's code moves to POD.body. POD itself packs its arguments into a frame for the runtime,
// which calls POD.entry with it. That calls the body, and puts the result in the frame.
void make_entries(const Marks& marks, Report& report);

}  // namespace pudica::peapods
