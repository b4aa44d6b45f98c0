#pragma once

#include <string_view>

namespace riffle::detail {

// The text of the file that the CMake option RIFFLE_TUNING_FILE names; empty without one.
std::string_view compiled_in_tuning();

}  // namespace riffle::detail
