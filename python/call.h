// The one way of every call from Python:
//
//   objects -> arrays -> route -> passes
//
// Each object is viewed through its Library. The arrays' types, shapes and strides and the steps are the key
// of a cached Route, which holds the plans. The result is allocated by x's library, and the passes run on
// that library's stream or threads.
#pragma once

#include <optional>

#include "route.h"
#include "threads.h"

namespace riffle::python {

class Call {
 public:
  // `function` is for errors. A misaligned x is replaced by a copy.
  Call(const char* function, Array& x);

  // Views another argument, which must be on x's device, and have the type of `like` unless that is null.
  Array open(const char* argument, nb::handle object, const Array* like);
  Steps read(const nb::tuple& steps, Reading reading = Reading::whole);

  // Each gives the result, which is `out` if that is given. The steps' arrays may be replaced by copies.
  nb::object run(const nb::tuple& given, Format format);
  nb::object run(Steps& steps, const Array& out);
  // Gives (dx, dslope), with None for one that is not wanted.
  nb::tuple run_backward(Steps& steps, Array dy, Wanted wanted, Format format);
  std::string describe(Steps& steps);

  // For a caller that has found the route itself, for aligned arrays.
  nb::object run(const Route& route, const Steps& steps);
  nb::object run_in_place(const Route& route, const Steps& steps);

 private:
  // Of an argument from another library than x.
  struct OtherStream {
    CUstream_st* stream;
    const void* memory;
  };

  void join_stream_of(const Array& array);
  void release_other_streams();
  void run_passes(const Route& route, const Array& in, const Steps& steps, const Array& out);
  Array allocate(const Array& like, const Geometry& geometry);
  CUstream_st* stream();
  void expect_bytes(int64_t bytes);
  Array scratch(int64_t bytes);
  Array scratch_like(const Array& array);
  void align(Array& array);
  void align_inputs(Steps& steps);
  void run_plan(const detail::PlanImpl& plan, detail::Arguments& arguments);
  void copy(const Array& from, const Array& to);

  const char* function_;
  Array& x_;
  int64_t bytes_ = 0;  // of the largest array
  Threads threads_;
  std::optional<CUstream_st*> stream_;
  std::vector<OtherStream> other_streams_;
};

}  // namespace riffle::python
