#include "schedules/halide/channel_loads.h"

#include <algorithm>

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;
using Halide::reinterpret;
using Halide::UInt;

constexpr int kLaneBytes = 16;  // within which x86 shuffles bytes

class LoadChannels : public IRMutator {
 public:
  LoadChannels(int pixel_bytes, int vector_bytes) : step_(pixel_bytes), size_(vector_bytes) {}

 protected:
  using IRMutator::visit;

  // Halide's strided load is two halves, each a slice of a dense load.
  Expr visit(const Shuffle* halves) override {
    const Shuffle* half = halves->is_concat() ? halves->vectors[0].as<Shuffle>() : nullptr;
    const bool is_strided = half != nullptr && half->is_slice() && half->slice_stride() == step_;
    const Load* load = is_strided && half->slice_begin() == 0 ? half->vectors[0].as<Load>() : nullptr;
    if (load == nullptr || load->type.bits() != 8) return IRMutator::visit(halves);
    const int lanes = halves->type.lanes();
    const int last_start = (lanes - 1) * step_ + 1 - size_;
    std::vector<Expr> words;
    for (int lane = 0; lane < lanes; lane += size_ / 4) {
      const int start = std::min(lane * step_, last_start);
      const Expr index = Ramp::make(load->index.as<Ramp>()->base + start, 1, size_);
      const Expr bytes =
          Load::make(UInt(8, size_), load->name, index, load->image, load->param, const_true(size_), {});
      words.push_back(spread(bytes, lane * step_ - start));
    }
    return cast(halves->type, Shuffle::make_concat(words));
  }

 private:
  // Words whose low bytes are the channel's, from `first` on.
  Expr spread(const Expr& bytes, int first) const {
    const int count = size_ / 4;
    const Expr words = reinterpret(UInt(32, count), bytes);
    if (step_ == 4) return words >> (8 * first);
    // Each lane first gets the words that hold its four pixels.
    const auto first_word = [&](int lane) { return (first + 4 * lane * step_) / 4; };
    std::vector<int> across(count);
    for (int i = 0; i < count; ++i) across[i] = std::min(first_word(i / 4) + i % 4, count - 1);
    const Expr lanes = reinterpret(bytes.type(), Shuffle::make({words}, across));
    std::vector<int> within(size_, size_);  // the zeros
    for (int i = 0; i < count; ++i)
      within[size_t{4} * i] = i / 4 * kLaneBytes + first + i * step_ - 4 * first_word(i / 4);
    return reinterpret(words.type(), Shuffle::make({lanes, make_zero(bytes.type())}, within));
  }

  int step_, size_;
};

}  // namespace

generators::Pass load_channels_as_words(int pixel_bytes, int vector_bytes) {
  return generators::must_match(std::make_shared<LoadChannels>(pixel_bytes, vector_bytes),
                                "load_channels_as_words");
}

}  // namespace riffle::schedules
