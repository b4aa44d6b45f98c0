#include "arguments.h"

namespace riffle::python {
namespace {

// If Python's pending error is a TypeError, clears it for one in Riffle's words. Raises any other.
void clear_type_error() {
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
}

}  // namespace

bool is_plain_number(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr());
}

int64_t read_integer(const char* function, const char* argument, nb::handle value) {
  const nb::object index = nb::steal(PyNumber_Index(value.ptr()));
  if (!index.is_valid()) {
    clear_type_error();
    refuse_type(function, argument + (" has the value " + repr_of(value)) + "; expected an integer");
  }
  int overflows = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(index.ptr(), &overflows);
  if (overflows != 0)
    refuse(function, argument + (" has the value " + repr_of(index)) + ", which overflows 64 bits");
  return number;
}

Dims read_integers(const char* function, const char* argument, nb::handle values) {
  const auto items = nb::steal<nb::tuple>(PySequence_Tuple(values.ptr()));
  if (!items.is_valid()) {
    clear_type_error();
    refuse_type(function, argument + (" is " + repr_of(values)) + "; expected a sequence of integers");
  }
  Dims list;
  for (const nb::handle item : items) list.push_back(read_integer(function, argument, item));
  return list;
}

double read_number(const char* function, const char* argument, nb::handle value) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() == nullptr) return number;
  clear_type_error();
  refuse_type(function, argument + (" has the value " + repr_of(value)) + "; expected a real number");
}

std::string_view view_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<size_t>(size)};
}

}  // namespace riffle::python
