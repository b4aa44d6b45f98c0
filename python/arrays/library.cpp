#include "arrays/library.h"

#include <nanobind/stl/string.h>

#include "arrays/dlpack.h"

namespace riffle::python {
namespace {

nb::handle library_finder;

Library* library_of(nb::handle type) {
  static Memo<Library*> libraries;
  return libraries.get(type, [&] { return nb::cast<Library*>(call(library_finder, type)); });
}

[[noreturn]] void cannot_use(const char* function, const char* argument, bool for_type, std::string cause) {
  cause = cause.substr(0, cause.find('\n'));  // PyTorch goes on with a stack trace
  (for_type ? refuse_type : refuse)(function, argument + (" cannot be used: " + cause));
  __builtin_unreachable();
}

}  // namespace

void Library::view(Array& array) {
  static const Name capsule("capsule");
  dlpack::read_capsule(nb::borrow<nb::capsule>(call_method(adapter_, capsule, array.object)), array);
}

Array Library::empty(const Array& like, const Geometry& geometry) {
  static const Name empty("empty");
  return adopt(call_method(adapter_, empty, like.object, geometry.shape_tuple));
}

CUstream_st* Library::current_stream(const Array& array) {
  static const Name stream("stream");
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<CUstream_st*>(nb::cast<uintptr_t>(call_method(adapter_, stream, array.object)));
}

void Library::mark_written(const Array& array) {
  static const Name mark_written("mark_written");
  call_method(adapter_, mark_written, array.object);
}

bool Library::is_mutable(const Array& array) {
  static const Name is_mutable("is_mutable");
  return is_true(call_method(adapter_, is_mutable, array.object));
}

Array Library::scratch(const Array& like, int64_t bytes) {
  static const Name empty("empty");
  return adopt(call_method(adapter_, empty, like.object, nb::make_tuple(bytes), nb::str("uint8")));
}

Array Library::scalar(const Array& like, nb::handle value) {
  static const Name scalar("scalar");
  return adopt(call_method(adapter_, scalar, like.object, value));
}

Array Library::sample(const Array& like, const Element& element) {
  static const Name empty("empty");
  return adopt(call_method(adapter_, empty, like.object, nb::make_tuple(1), nb::str(element.name->c_str())));
}

Array Library::floats(const Array& like, nb::handle values) {
  static const Name floats("floats");
  return adopt(call_method(adapter_, floats, like.object, values));
}

void Library::wait_for(const Array& array, CUstream_st* stream) {
  static const Name capsule("capsule");
  call_method(adapter_, capsule, array.object, nb::int_(reinterpret_cast<uintptr_t>(stream)));
}

Array Library::adopt(nb::object object) {
  Array array;
  array.object = std::move(object);
  array.library = this;
  view(array);
  return array;
}

Element Library::element_of(nb::handle dtype) {
  static const Name element("element");
  return elements_.get(dtype, [&] {
    const nb::object answer = call_method(adapter_, element, dtype);
    return Element::named(nb::cast<std::string>(answer[0]), nb::cast<int64_t>(answer[1]));
  });
}

void set_library_finder(nb::handle finder) { library_finder = finder.inc_ref(); }

Array open(const char* function, const char* argument, nb::handle object) {
  Array array;
  try {
    array.object = nb::borrow(object);
    array.library = library_of(object.type());
    array.library->view(array);
  } catch (const nb::builtin_exception& error) {
    cannot_use(function, argument, error.type() == nb::exception_type::type_error, error.what());
  } catch (const nb::python_error& error) {
    for (PyObject* kind : {PyExc_TypeError, PyExc_ValueError, PyExc_BufferError, PyExc_RuntimeError}) {
      if (error.matches(kind))
        cannot_use(function, argument, kind == PyExc_TypeError, text_of(error.value()));
    }
    throw;
  }
  if (array.element.size == 0) {
    cannot_use(function, argument, true, "its type is " + *array.element.name + "; expected plain elements");
  }
  if (array.shape.size() > kMaxRank) {
    refuse(function, argument + (" has rank " + std::to_string(array.shape.size())) + "; the most is " +
                         std::to_string(kMaxRank));
  }
  return array;
}

}  // namespace riffle::python
