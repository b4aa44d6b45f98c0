#include "schedules/halide/channel_loads.h"

#include <algorithm>

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;
using Halide::reinterpret;
using Halide::UInt;

constexpr int kLaneBytes = 16;  // within which x86 shuffles bytes

// The bytes from a cell's first element to its last.
struct Pixels {
  // Of a load that has the byte `first`, and does not pass the end.
  int start_for(int first, int size) const { return std::min(first, length - size); }
  Expr bytes(int start, int size) const {
    const Expr index = Ramp::make(load->index.as<Ramp>()->base + start, 1, size);
    return Load::make(UInt(8, size), load->name, index, load->image, load->param, const_true(size), {});
  }

  const Load* load;
  int length;
  int channel;  // the wanted byte of each pixel
};

class LoadChannels : public IRMutator {
 public:
  LoadChannels(int pixel_bytes, int vector_bytes) : step_(pixel_bytes), size_(vector_bytes) {}

 protected:
  using IRMutator::visit;

  // Halide's strided load is two halves, each a slice of a dense load. Where a cell takes every channel, it
  // is one slice of a load that they share.
  Expr visit(const Shuffle* strided) override {
    const bool is_shared = !strided->is_concat();
    const Shuffle* slice = is_shared ? strided : strided->vectors[0].as<Shuffle>();
    const bool has_step = slice != nullptr && slice->is_slice() && slice->slice_stride() == step_;
    const Load* load = has_step ? slice->vectors[0].as<Load>() : nullptr;
    if (load == nullptr || load->type.bits() != 8) return IRMutator::visit(strided);
    const int lanes = strided->type.lanes();
    const Pixels pixels{load, is_shared ? load->type.lanes() : (lanes - 1) * step_ + 1, slice->slice_begin()};
    std::vector<Expr> words;
    for (int lane = 0; lane < lanes; lane += size_ / 4) words.push_back(spread(pixels, lane * step_));
    return cast(strided->type, Shuffle::make_concat(words));
  }

 private:
  // A vector, each of whose lanes holds four pixels, and the byte of the pixels at which each lane starts.
  struct Lanes {
    Expr bytes;
    std::vector<int> starts;
  };

  // Words whose low bytes are the channel's, from the pixel at the byte `first` on.
  Expr spread(const Pixels& pixels, int first) const {
    const Halide::Type words = UInt(32, size_ / 4);
    if (step_ == 4) {
      const int start = pixels.start_for(first, size_);
      return reinterpret(words, pixels.bytes(start, size_)) >> (8 * (first + pixels.channel - start));
    }
    const Lanes lanes = size_ == 2 * kLaneBytes ? load_lanes(pixels, first) : permute_lanes(pixels, first);
    std::vector<int> within(size_, size_);  // the zeros
    for (int i = 0; i < words.lanes(); ++i)
      within[size_t{4} * i] = i / 4 * kLaneBytes + first + i * step_ + pixels.channel - lanes.starts[i / 4];
    return reinterpret(words, Shuffle::make({lanes.bytes, make_zero(lanes.bytes.type())}, within));
  }

  // Two loads gain Zen 3 up to a fifth over one with a permute.
  Lanes load_lanes(const Pixels& pixels, int first) const {
    const int low = pixels.start_for(first, kLaneBytes);
    const int high = pixels.start_for(first + 4 * step_, kLaneBytes);
    return {Shuffle::make_concat({pixels.bytes(low, kLaneBytes), pixels.bytes(high, kLaneBytes)}),
            {low, high}};
  }

  Lanes permute_lanes(const Pixels& pixels, int first) const {
    const int count = size_ / 4;
    const int start = pixels.start_for(first, size_);
    const Expr bytes = pixels.bytes(start, size_);
    std::vector<int> across;
    std::vector<int> starts;
    for (int lane = 0; lane < size_ / kLaneBytes; ++lane) {
      const int first_word = (first - start + 4 * lane * step_) / 4;
      starts.push_back(start + 4 * first_word);
      for (int i = 0; i < 4; ++i) across.push_back(std::min(first_word + i, count - 1));
    }
    return {reinterpret(bytes.type(), Shuffle::make({reinterpret(UInt(32, count), bytes)}, across)), starts};
  }

  int step_, size_;
};

}  // namespace

generators::Pass load_channels_as_words(int pixel_bytes, int vector_bytes) {
  return generators::must_match(std::make_shared<LoadChannels>(pixel_bytes, vector_bytes),
                                "load_channels_as_words");
}

}  // namespace riffle::schedules
