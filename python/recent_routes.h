// A shortcut to the routes of recent calls. Reading the steps and building a route's key take a tenth of a
// tiny call. Steps that hold only constants mean the same whenever they are the same Python objects, as they
// are when a line of code runs again.
#pragma once

#include <array>

#include "route.h"

namespace riffle::python {

// The GIL guards it.
class RecentRoutes {
 public:
  struct Known {
    Steps steps;
    SharedRoute route;
  };

  // Null unless these steps were kept for an array like x, into a new one of this format.
  std::shared_ptr<const Known> find(const Array& x, const nb::tuple& steps, Format format) const;

  // Does nothing if the steps convert, or hold anything that can change, such as an array or a list.
  void keep(const Array& x, const nb::tuple& steps, const Steps& read, Format format, SharedRoute route);

 private:
  struct Entry {
    nb::object steps;  // keeps their addresses from being reused
    const std::string* element = nullptr;
    int gpu = kHost;
    Format format = Format::row_major;
    int generation = 0;
    Dims shape, strides;
    std::shared_ptr<const Known> known;
  };

  static constexpr int kPlaceBits = 6;
  static size_t place_of(const Array& x, const nb::tuple& steps);

  std::array<Entry, size_t{1} << kPlaceBits> entries_;
};

}  // namespace riffle::python
