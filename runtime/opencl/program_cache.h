// Built programs, kept in a folder from one process to the next. The cache only saves time: a file that
// cannot be read or written is no error.
#pragma once

#include <string>
#include <string_view>

#include "opencl/kernels.h"

namespace riffle::detail::opencl {

// See set_opencl_cache.
Status set_cache_folder(const char* folder);

std::string cache_file_of(const std::string& key, const std::string& binary);
// Empty unless the file is whole, and has this key.
std::string_view binary_in(std::string_view file, std::string_view key);

// The file of one program.
class CachedProgram {
 public:
  CachedProgram(const Place& place, const char* source, const std::string& options);

  // Not yet built. Null unless the file is whole, and for this device, driver, source and options.
  Owned<ProgramObject> load() const;
  void store(ProgramId built) const;

 private:
  Place place_;
  std::string key_, path_;  // empty if there is no cache
};

}  // namespace riffle::detail::opencl
