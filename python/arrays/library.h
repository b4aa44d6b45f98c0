// How to view, allocate and order the arrays of one library.
#pragma once

#include "arrays/array.h"
#include "riffle/device.h"

namespace riffle::python {

// The shape and the strides of a new array.
struct Geometry {
  Geometry() = default;
  // From strides in elements of this size.
  Geometry(const Dims& extents, const Dims& in_elements, int64_t size)
      : shape(extents),
        strides(scaled(in_elements, size)),
        element_strides(in_elements),
        shape_tuple(tuple_of(extents)),
        strides_tuple(tuple_of(in_elements)) {}

  Dims shape, strides;  // as in Array
  Dims element_strides;
  nb::object shape_tuple, strides_tuple;  // for the library, with the strides in elements
};

// Any library with DLPack, through its adapter in riffle/_libraries.py. NumPy's and PyTorch's subclasses do
// what every call needs with no Python in between.
class Library {
 public:
  explicit Library(nb::object adapter) : adapter_(std::move(adapter)) {}
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  // Sets the rest of an array whose object is set. Raises the reason if Riffle cannot use it.
  virtual void view(Array& array);
  // With the type and device of `like`. A library that takes no strides ignores them.
  virtual Array empty(const Array& like, const Geometry& geometry);
  virtual CUstream_st* current_stream(const Array& array);
  virtual void mark_written(const Array& array);
  // Whether the library lets anyone write to an array that `view` found writable.
  virtual bool is_mutable(const Array& array);
  virtual bool asks_for_huge_pages() const { return false; }
  virtual bool is_torch() const { return false; }

  // Bytes on the device of `like`.
  Array scratch(const Array& like, int64_t bytes);
  // A plain number, as an array of rank 0 with the type and device of `like`.
  Array scalar(const Array& like, nb::handle value);
  // An array of one element of this type, on the device of `like`.
  Array sample(const Array& like, const Element& element);
  // A tuple of numbers, or an array of any type, as a dense array of f32 on the device of `like`.
  Array floats(const Array& like, nb::handle values);
  // Whether current_stream is the library's answer, and not only the legacy stream.
  bool tells_stream() const { return is_true(adapter_.attr("tells_stream")); }
  // Makes a CUDA stream wait for the array's pending work, through DLPack.
  void wait_for(const Array& array, CUstream_st* stream);

 protected:
  Array adopt(nb::object object);
  // Asks the adapter about one of the library's dtype objects.
  Element element_of(nb::handle dtype);

  nb::object adapter_;

 private:
  Memo<Element> elements_;
};

// `finder` gives the Library of a type, and keeps it for ever.
void set_library_finder(nb::handle finder);

// Views the argument of a function, and names both in an error.
Array open(const char* function, const char* argument, nb::handle object);

}  // namespace riffle::python
