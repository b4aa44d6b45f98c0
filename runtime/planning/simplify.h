// Rewrites of a nest that move the same bytes.
#pragma once

#include <string>

#include "operators/describe.h"

namespace riffle::detail {

// Makes the output's strides positive and increasing, and merges what then can be. At least one loop is left.
// Without an output, x takes its place.
void simplify(Nest& nest);
// Its nest and its parts.
void simplify(Description& description);

// The widest element, up to `most` bytes, that a simplified nest of plain movement can be counted in.
int widest_element(const Nest& nest, int most);

// Counts a simplified nest of plain movement in other elements: narrower, or up to widest_element().
void change_width(Nest& nest, int width);

// Such as "bits32 64:1:1 12:64:8192": each loop's extent and strides.
std::string to_text(const Nest& nest);

}  // namespace riffle::detail
