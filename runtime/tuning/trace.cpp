// RIFFLE_TRACE: appends each new problem to a case file, which several processes may share.
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>

#include "tuning/case_file.h"
#include "tuning/hooks.h"
#include "tuning/lock.h"
#include "tuning/text.h"

namespace riffle::detail {
namespace {

constexpr std::string_view kFullMark = "# The trace is full: later problems are left out.\n";

class Trace {
 public:
  explicit Trace(const char* path) : path_(path) {}

  Status record(const std::string& line) {
    if (full_ || lines_.count(line) != 0) return {};
    // Opened anew each time: a forked child must not share its parent's lock on the file.
    const File file(std::fopen(path_.c_str(), "a+be"));
    if (!file) return failure();
    make_path_absolute();
    flock(fileno(file.get()), LOCK_EX);  // a file system without locks only risks a repeated line
    catch_up(file.get());
    if (full_ || lines_.count(line) != 0) return {};

    const bool fits =
        lines_.size() < kMaxCases && size_ + line.size() + kFullMark.size() + 2 <= kMaxFileBytes;
    const std::string text = (unfinished_ ? "\n" : "") + (fits ? line + "\n" : std::string(kFullMark));
    if (const Status status = append(fileno(file.get()), text); !status.ok()) return status;
    lines_.insert(line);
    full_ = !fits;
    return {};
  }

 private:
  Status failure() const {
    const char* cause = std::strerror(errno);
    return {Code::invalid_argument, ("RIFFLE_TRACE: cannot write " + path_ + ": " + cause).c_str()};
  }

  // All of the text or none: half a line could read as another case.
  Status append(int file, std::string_view text) const {
    const off_t end = lseek(file, 0, SEEK_END);
    while (!text.empty()) {
      const ssize_t written = write(file, text.data(), text.size());
      if (written < 0 && errno != EINTR) {
        const Status status = failure();
        [[maybe_unused]] const int refused = ftruncate(file, end);  // as a pipe does
        return status;
      }
      if (written > 0) text.remove_prefix(written);
    }
    return {};
  }

  // So that the trace stays in one file if the program changes its directory.
  void make_path_absolute() {
    if (path_[0] == '/') return;
    const std::unique_ptr<char, void (*)(void*)> absolute(realpath(path_.c_str(), nullptr), std::free);
    if (absolute) path_ = absolute.get();
  }

  // Learns what earlier runs and other processes have written. A pipe or a terminal has no such past.
  void catch_up(std::FILE* file) {
    if (std::fseek(file, 0, SEEK_END) != 0) return;
    const auto size = static_cast<size_t>(std::ftell(file));
    full_ = size + kFullMark.size() > kMaxFileBytes;
    if (full_ || size <= size_) return;
    std::string text(size - size_, '\0');
    (void)std::fseek(file, static_cast<long>(size_), SEEK_SET);
    text.resize(std::fread(text.data(), 1, text.size(), file));
    (void)std::fseek(file, 0, SEEK_END);
    for (Lines lines(text, path_); lines.next();) lines_.emplace(lines.text());
    size_ = size;
    unfinished_ = !text.empty() && text.back() != '\n';
    full_ = text.find(kFullMark) != std::string::npos;
  }

  std::string path_;
  std::set<std::string> lines_;
  size_t size_ = 0;          // of the part of the file that has been read
  bool unfinished_ = false;  // that part lacks its last line end
  bool full_ = false;
};

std::atomic<bool> idle{false};
Trace* active = nullptr;  // never deleted: other threads may plan while the program exits

}  // namespace

Status trace(const Problem& problem) {
  if (idle.load(std::memory_order_relaxed)) return {};
  const TuningLock lock;
  if (active == nullptr) {
    const char* path = std::getenv("RIFFLE_TRACE");
    if (path == nullptr || *path == '\0') {
      idle.store(true, std::memory_order_relaxed);
      return {};
    }
    active = new Trace(path);
  }
  return active->record(print_case(problem));
}

}  // namespace riffle::detail
