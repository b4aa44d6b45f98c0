// Whether two views of one buffer share a byte, as a[:, ::2] and a[:, 1::2] do not.
#pragma once

#include "operators/tensors.h"

namespace riffle::detail {

// Where a tensor's elements lie within its span.
class Spacing {
 public:
  struct Axis {
    int64_t bytes, most;  // it takes from 0 to `most` steps
  };

  Spacing() {}  // NOLINT(modernize-use-equals-default): one-shot calls have no time to clear the axes

  // Of a valid tensor. Until then it is dense.
  void set(const TensorDesc& tensor);

  // The second tensor's span starts `distance` bytes after the first's, and the two spans meet. Deciding this
  // is NP-hard, so strides that interleave beyond any real use count as overlapping.
  friend bool share_a_byte(const Spacing& first, Span first_span, const Spacing& second, Span second_span,
                           int64_t distance);

 private:
  static constexpr int kCapacity = 9;  // a tensor with more axes counts as dense

  int count_ = 0;  // 0: dense
  Axis axes_[kCapacity];
};

}  // namespace riffle::detail
