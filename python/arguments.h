// Reads Python's numbers and words. An error names the function and the argument.
#pragma once

#include <string_view>

#include "interpreter.h"
#include "riffle/tensor.h"

namespace riffle::python {

bool is_plain_number(nb::handle value);
int64_t read_integer(const char* function, const char* argument, nb::handle value);
Dims read_integers(const char* function, const char* argument, nb::handle values);
double read_number(const char* function, const char* argument, nb::handle value);

// Of a str, which has to outlive it.
std::string_view view_of(nb::handle text);

template <class Value>
struct Word {
  std::string_view text;
  Value value;
};

// In any letter case.
template <class Value, size_t kCount>
Value read_word(const char* function, const char* argument, nb::handle value,
                const Word<Value> (&words)[kCount]) {
  if (!PyUnicode_Check(value.ptr()))
    refuse_type(function, argument + (" is " + repr_of(value)) + "; expected a string");
  const std::string_view text = view_of(value);
  for (const Word<Value>& word : words) {
    if (text == word.text) return word.value;
  }
  static const Name lower("lower");
  const nb::object lowered = call_method(value, lower);
  for (const Word<Value>& word : words) {
    if (view_of(lowered) == word.text) return word.value;
  }
  std::string known;
  for (const Word<Value>& word : words) known.append(known.empty() ? "" : ", ").append(word.text);
  refuse(function, argument + (" is " + repr_of(value)) + "; expected one of " + known);
}

}  // namespace riffle::python
