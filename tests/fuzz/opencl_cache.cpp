// A cached program is taken only from the very file that was stored for its key.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "opencl/program_cache.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace riffle::detail::opencl;
  FuzzedDataProvider reader(data, size);
  const std::string key = reader.ConsumeRandomLengthString();
  const std::string binary = reader.ConsumeRandomLengthString();
  const std::string whole = cache_file_of(key, binary);
  if (binary_in(whole, key) != binary) std::abort();

  std::string spoilt = whole;
  const auto place = reader.ConsumeIntegralInRange<size_t>(0, whole.size());
  const auto removed = reader.ConsumeIntegralInRange<size_t>(0, whole.size());
  spoilt.replace(place, removed, reader.ConsumeRemainingBytesAsString());
  const std::string found(binary_in(spoilt, key));
  if (!found.empty() && cache_file_of(key, found) != spoilt) std::abort();
  return 0;
}
