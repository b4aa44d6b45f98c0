// A user's text file, which other processes may be changing too.
#pragma once

#include <functional>
#include <string>

namespace riffle::bench {

// Replaces the file's text by what `edit` makes of it, under a lock. A missing file counts as empty. A reader
// sees all of the old text or all of the new, and a symbolic link, the mode and the owner stay.
void edit_file(const std::string& path, const std::function<std::string(const std::string&)>& edit);

}  // namespace riffle::bench
