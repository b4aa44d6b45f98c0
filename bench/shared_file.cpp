#include "shared_file.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "commands.h"
#include "harness/trial.h"
#include "tuning/text.h"

namespace riffle::bench {
namespace {

using detail::File;

// Whoever held the lock before may have put another file at the path, whose lock is then the one to take.
File lock(const std::string& path, struct stat& about) {
  if (stat(path.c_str(), &about) == 0 && !S_ISREG(about.st_mode))
    throw std::runtime_error("cannot write " + path + ": it is no regular file");
  while (true) {
    File file(std::fopen(path.c_str(), "ae"));
    if (!file) throw cannot_write(path);
    flock(fileno(file.get()), LOCK_EX);  // a file system without locks still serves one writer
    struct stat at_path {};
    if (fstat(fileno(file.get()), &about) != 0 || stat(path.c_str(), &at_path) != 0) throw cannot_write(path);
    if (about.st_ino == at_path.st_ino) return file;
  }
}

void replace(const std::string& path, const struct stat& about, const std::string& text) {
  const std::string target = std::filesystem::canonical(path);
  std::string temporary = target + ".XXXXXX";
  const int number = mkstemp(temporary.data());
  if (number < 0) throw cannot_write(path);
  const File file(fdopen(number, "wb"));
  // Only root may give a file away, but a member may keep its group.
  [[maybe_unused]] const bool keeps_group =
      fchown(number, about.st_uid, about.st_gid) == 0 || fchown(number, -1, about.st_gid) == 0;
  if (file && fchmod(number, about.st_mode) == 0 && std::fputs(text.c_str(), file.get()) >= 0 &&
      std::fflush(file.get()) == 0 && fsync(number) == 0 &&
      std::rename(temporary.c_str(), target.c_str()) == 0)
    return;
  const int cause = errno;
  unlink(temporary.c_str());
  errno = cause;
  throw cannot_write(path);
}

}  // namespace

void edit_file(const std::string& path, const std::function<std::string(const std::string&)>& edit) {
  struct stat about {};
  const File locked = lock(path, about);
  const std::string old = test::value_of(detail::read_text(path.c_str()));
  const std::string text = edit(old);
  if (text != old) replace(path, about, text);
}

}  // namespace riffle::bench
