#include "recent_routes.h"

#include <algorithm>

namespace riffle::python {
namespace {

PyObject* const* begin_of(PyObject* tuple) { return &PyTuple_GET_ITEM(tuple, 0); }
PyObject* const* end_of(PyObject* tuple) { return begin_of(tuple) + PyTuple_GET_SIZE(tuple); }

bool is_constant(PyObject* object) {
  if (PyTuple_CheckExact(object)) return std::all_of(begin_of(object), end_of(object), is_constant);
  return PyLong_CheckExact(object) || PyUnicode_CheckExact(object) || object == Py_None;
}

// Whether they are one object, or tuples of the same objects.
bool are_same(PyObject* a, PyObject* b) {
  return a == b || (PyTuple_CheckExact(a) && PyTuple_CheckExact(b) &&
                    std::equal(begin_of(a), end_of(a), begin_of(b), end_of(b), are_same));
}

}  // namespace

size_t RecentRoutes::place_of(const Array& x, const nb::tuple& steps) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  uint64_t hash = 0;
  const auto add = [&](uint64_t word) { hash = (hash + word) * kGoldenRatio; };
  for (const int64_t extent : x.shape) add(extent);
  for (const nb::handle step : steps) {
    if (!PyTuple_CheckExact(step.ptr())) continue;
    std::for_each(begin_of(step.ptr()), end_of(step.ptr()), [&](PyObject* item) {
      if (!PyTuple_CheckExact(item)) add(reinterpret_cast<uintptr_t>(item));
    });
  }
  return hash >> (64 - kPlaceBits);
}

std::shared_ptr<const RecentRoutes::Known> RecentRoutes::find(const Array& x, const nb::tuple& steps,
                                                              Format format) const {
  const Entry& entry = entries_[place_of(x, steps)];
  const bool is_known = entry.element == x.element.name && entry.gpu == x.gpu && entry.format == format &&
                        entry.generation == tuning_generation && entry.shape == x.shape &&
                        entry.strides == x.strides && are_same(entry.steps.ptr(), steps.ptr());
  return is_known ? entry.known : nullptr;
}

void RecentRoutes::keep(const Array& x, const nb::tuple& steps, const Steps& read, Format format,
                        SharedRoute route) {
  if (read.converted || !read.arrays.empty() || !is_constant(steps.ptr())) return;
  auto known = std::make_shared<Known>();
  known->steps.list = read.list;
  known->route = std::move(route);
  entries_[place_of(x, steps)] = {steps,   x.element.name, x.gpu,           format, tuning_generation,
                                  x.shape, x.strides,      std::move(known)};
}

}  // namespace riffle::python
