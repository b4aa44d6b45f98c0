// Loads of one channel out of pixels of 3 or 4 bytes. Halide 21 gathers such bytes into a vector of bytes,
// which a conversion then widens again. This pass takes each byte straight to its word, with at most two
// shuffles for a vector. It can go when LLVM sees through that detour.
#pragma once

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// No byte before the first or after the last is read.
generators::Pass load_channels_as_words(int pixel_bytes, int vector_bytes);

}  // namespace riffle::schedules
