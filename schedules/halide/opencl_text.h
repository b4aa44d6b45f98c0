// What Halide's OpenCL C needs before a driver sees it.
#pragma once

#include <string>
#include <vector>

namespace riffle::schedules {

// Takes the lines of a source, without comments or indentation. Each buffer among a kernel's arguments is
// then followed by a ulong: the offset in bytes at which the kernel starts to count. The scalars become one
// argument, a struct.
void adapt_opencl(std::vector<std::string>& lines);

}  // namespace riffle::schedules
