// A file is the key, the driver's binary, and 16 hexadecimal digits of the binary's hash. Its name is the
// key's hash. The key is compared whole, so two programs with one hash only evict each other.
#include "opencl/program_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "operators/error.h"

namespace riffle::detail::opencl {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

constexpr size_t kHashDigits = 16;
constexpr off_t kLargestFile = 256 << 20;

std::mutex folder_mutex;

// Never destroyed, as other threads may outlive the statics.
std::string& folder() {
  static auto* const path = [] {
    const char* given = std::getenv("RIFFLE_OPENCL_CACHE");
    return new std::string(given == nullptr ? "" : given);
  }();
  return *path;
}

// FNV-1a, which unlike std::hash is the same in every build.
std::string hash_of(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  char digits[kHashDigits + 1];
  (void)std::snprintf(digits, sizeof digits, "%016" PRIx64, hash);
  return digits;
}

// Empty if it cannot be read.
std::string read_file(const std::string& path) {
  struct stat about {};
  if (stat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode) || about.st_size > kLargestFile) return {};
  const File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes(about.st_size, '\0');
  bytes.resize(file ? std::fread(bytes.data(), 1, bytes.size(), file.get()) : 0);
  return bytes;
}

// Another process sees the old file or the new one, whole.
void replace_file(const std::string& path, const std::string& bytes) {
  std::string temporary = path + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) return;
  const bool is_written = write(file, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size());
  if (close(file) != 0 || !is_written || std::rename(temporary.c_str(), path.c_str()) != 0)
    unlink(temporary.c_str());
}

// A program has a binary for each device of its context. Empty if the driver gives none.
std::string binary_of(ProgramId program, DeviceId device) {
  const auto info = driver().program_info;
  uint32_t count = 0;
  if (!query(info, program, kProgramDeviceCount, count).ok()) return {};
  const auto query_all = [&](Info what, auto& list) {
    list.resize(count);
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    return info(program, what, count * sizeof list[0], static_cast<void*>(list.data()), nullptr) == 0;
  };
  std::vector<DeviceId> devices;
  std::vector<size_t> sizes;
  if (!query_all(kProgramDevices, devices) || !query_all(kProgramBinarySizes, sizes)) return {};
  std::vector<std::string> binaries(count);
  std::vector<char*> places;
  for (uint32_t i = 0; i < count; ++i) places.push_back(binaries[i].assign(sizes[i], '\0').data());
  const auto own = std::find(devices.begin(), devices.end(), device);
  return own != devices.end() && query_all(kProgramBinaries, places) ? binaries[own - devices.begin()] : "";
}

}  // namespace

std::string cache_file_of(const std::string& key, const std::string& binary) {
  return key + binary + hash_of(binary);
}

std::string_view binary_in(std::string_view file, std::string_view key) {
  if (file.size() <= key.size() + kHashDigits || file.substr(0, key.size()) != key) return {};
  const std::string_view binary = file.substr(key.size(), file.size() - key.size() - kHashDigits);
  return hash_of(binary) == file.substr(file.size() - kHashDigits) ? binary : std::string_view();
}

Status set_cache_folder(const char* path) {
  struct stat about {};
  if (path != nullptr && stat(path, &about) != 0)
    return invalid("set_opencl_cache: the folder '%s' cannot be used: %s", path, std::strerror(errno));
  if (path != nullptr && !S_ISDIR(about.st_mode)) return invalid("set_opencl_cache: '%s' is no folder", path);
  const std::lock_guard lock(folder_mutex);
  folder() = path == nullptr ? "" : path;
  return {};
}

CachedProgram::CachedProgram(const Place& place, const char* source, const std::string& options)
    : place_(place) {
  std::unique_lock lock(folder_mutex);
  const std::string where = folder();
  lock.unlock();
  if (where.empty()) return;
  key_ = "riffle-opencl-program 1\n";
  for (const Info info : {kDeviceVendor, kDeviceName, kDeviceVersion, kDriverVersion})
    key_ += text_of(place.device, info) + "\n";
  key_.append(options).append("\n").append(source).append(1, '\0');
  path_ = where + "/riffle-" + hash_of(key_) + ".bin";
}

Owned<ProgramObject> CachedProgram::load() const {
  Owned<ProgramObject> program(nullptr, driver().release_program);
  const std::string file = path_.empty() ? "" : read_file(path_);
  const std::string_view binary = binary_in(file, key_);
  const size_t size = binary.size();
  const char* bytes = binary.data();
  if (size != 0)
    program.reset(
        driver().create_from_binary(place_.context, 1, &place_.device, &size, &bytes, nullptr, nullptr));
  return program;
}

void CachedProgram::store(ProgramId built) const {
  const std::string binary = path_.empty() ? "" : binary_of(built, place_.device);
  if (!binary.empty()) replace_file(path_, cache_file_of(key_, binary));
}

}  // namespace riffle::detail::opencl
