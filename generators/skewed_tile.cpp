// A GPU's transposition whose rows may start anywhere. A block that stores part of a 32-byte sector is much
// slower than one that stores it whole, and single bytes are too little for a thread to load.
//
// So the kernel moves aligned 32-bit words. Each row of the output is skewed: its blocks start at the sector
// that holds its first whole cell. With cells of 4 and sectors of 8, rows that start 3 and 6 elements into a
// sector have
//
//   x =             [ -3 -2 -1 0 | 1 2 3 4 | 5 6 7 8 | ...
//   x = -2 -1 0 1   [  2  3  4 5 | 6 7 8 9 | ...
//
// Only a cell that crosses an end of its row is stored element by element, by the nearest block. The row's
// threads share those elements out, so that the cache gets a few stores for them. Words that start between
// two aligned ones, in the input or in shared memory, are shifted out of both.
#include "generators/kernel.h"

namespace riffle::generators {
namespace {

using namespace detail;
using Halide::cast;
using Halide::Expr;

class SkewedTile : public Kernel<SkewedTile> {
 public:
  // `input` and `output` count in words. `grad` and this are the same memory, in elements.
  Output<Flat> ends{"ends"};

  void configure() {
    declare(Halide::UInt(32), Halide::UInt(32));
    ends.set_type(element_type());
  }

  void generate() {
    const Box box = make_box();
    input.set_host_alignment(kWordBytes);
    const Point p = any_point();
    stages.shared(stages.place, p.lane_y, p.cell_y, p.z) = transposed_word(box, stages.place, p);
    stages.value(p.arguments()) = skewed_word(cell_at(box, p).x, p);

    const int words = words_in_cell();
    Halide::RDom r = every_cell(box, words);
    stages.r = {r[0], r[1], r[2], r[3], r[4]};
    const Cell whole = cell_at(box, point_of(r));
    r.where(whole.is_inside);
    stages.output = leave_untouched(output, kOut);
    output.set_host_alignment(words * kWordBytes);
    const Expr vector = within(output, whole.offset / spec.variant.cell[kX]);
    output(vector * words + r[0]) = stages.value(point_of(r).arguments());

    store_ends(box);
  }

 private:
  // Of the output.
  struct Cell {
    Expr x, offset;  // of its first element, which may lie before the row
    Expr is_inside;
  };

  // A block's threads along x take the elements of the row's first cell, and then those of its last.
  void store_ends(const Box& box) {
    const int size = spec.variant.cell[kX];
    const int threads = spec.variant.block[kX];
    Halide::RDom r = every_cell(box, static_cast<int>(divide_up(2 * size, threads)));
    stages.r_ends = {r[0], r[1], r[2], r[3], r[4]};
    const Point p = point_of(r);
    const Expr block = p.cell_x / threads;
    const Expr block_start = block * threads * size;  // before the skew
    r.where(block_start < sector() || block_start + (threads + 1) * size > box.extent(kX));

    const Cell first = cell_at(box, {0, p.lane_y, 0, p.cell_y, p.z});
    const Expr slot = p.lane_x * threads + p.cell_x % threads;
    const Expr end = select(slot < size, 0, box.extent(kX)) - first.x;  // from the first cell's start
    const Expr place = end / size * size + slot % size;
    const Expr x = first.x + place;
    const Expr nearest_block = max(min(end / size / threads, own_scalar(box, kBlocksInRow) - 1), 0);
    const Expr is_stored = slot < 2 * size && end % size != 0 && nearest_block == block &&
                           cast<uint32_t>(x) < cast<uint32_t>(box.extent(kX));
    const Expr word = in_shared(select(is_stored, x / per_word(), block * threads * words_in_cell()),
                                block * threads, threads, p);
    stages.ends = leave_untouched(ends, kOutputElements);
    ends(within(ends, first.offset + place)) =
        select(is_stored, cast(element_type(), word >> bits_before(x)), Halide::undef(element_type()));
  }

  int sector() const { return kSectorBytes / spec.variant.width; }
  int words_in_cell() const { return spec.variant.cell[kX] / per_word(); }
  int per_word() const { return kWordBytes / spec.variant.width; }
  Expr own_scalar(const Box& box, int position) const {
    return box.scalar(first_formula_scalar(spec.variant) + position);
  }
  // In its word, of the element at this index.
  Expr bits_before(const Expr& index) const {
    return cast<uint32_t>(index % per_word() * 8 * spec.variant.width);
  }

  template <class Buffer>
  static Expr within(Buffer& buffer, const Expr& index) {
    return unsafe_promise_clamped(index, 0, buffer.dim(0).extent() - 1);
  }

  // The word that starts at `index`, from the aligned ones that hold its two ends.
  Expr shifted(const Expr& low, const Expr& high, const Expr& index) const {
    if (per_word() == 1) return low;
    return cast<uint32_t>((cast<uint64_t>(high) << 32 | cast<uint64_t>(low)) >> bits_before(index));
  }

  // The input may end within a word, of which only its own elements are read.
  Expr word_up_to_the_end(const Box& box, const Expr& index) {
    const Expr length = own_scalar(box, kInputLength);
    const Expr whole_words = length / per_word();
    Expr last = cast<uint32_t>(0);
    for (int i = 0; i + 1 < per_word(); ++i) {
      const Expr element = grad(within(grad, min(whole_words * per_word() + i, length - 1)));
      last = last | cast<uint32_t>(element) << bits_before(i);
    }
    return select(index < whole_words, input(within(input, min(index, whole_words - 1))), last);
  }

  // The cell's `word`th along y, in the input's row x.
  Expr input_word(const Box& box, const Expr& x, const Point& p, const Expr& word) {
    // Any row will do for an x before the first or past the last.
    const Expr row = min(cast<uint32_t>(x), cast<uint32_t>(box.extent(kX) - 1));
    const Expr offset = box.scalar(kFirstBase + int{kIn}) + box.look_up(kIn, kZ, p.z) +
                        box.look_up(kIn, kX, row) + box.origin(kY, p.cell_y);
    const Expr index = offset / per_word() + word;
    Expr low = input(within(input, index));
    if (!spec.variant.realigns(kIn)) return low;
    const Expr is_last = word == spec.variant.cell[kY] / per_word() - 1;
    return shifted(low, select(is_last, word_up_to_the_end(box, index + 1), input(within(input, index + 1))),
                   offset);
  }

  // The `column`th word along x in the point's row of the output, before any skew. Each round halves the
  // rows, by taking the wanted elements from two of them.
  Expr transposed_word(const Box& box, const Expr& column, const Point& p) {
    std::vector<Expr> rows(per_word());
    for (int i = 0; i < per_word(); ++i)
      rows[i] = input_word(box, column * per_word() + i, p, p.lane_y / per_word());
    for (int half = per_word() / 2; half > 0; half /= 2) {
      const int bits = 8 * spec.variant.width * half;
      const Expr lower(bits == 16 ? 0x0000ffffU : 0x00ff00ffU);
      for (int i = 0; i < half; ++i) {
        const Expr &a = rows[i], &b = rows[i + half];
        rows[i] = select(p.lane_y / half % 2 == 0, (a & lower) | (b << bits & ~lower),
                         (a >> bits & lower) | (b & ~lower));
      }
    }
    return rows[0];
  }

  // Two domains can share their loops only if they have one name.
  Halide::RDom every_cell(const Box& box, int lanes) const {
    const Expr cells = own_scalar(box, kBlocksInRow) * spec.variant.block[kX];
    return Halide::RDom(
        {{0, lanes}, {0, spec.variant.cell[kY]}, {0, cells}, {0, box.cell_count(kY)}, {0, box.extent(kZ)}},
        "r");
  }

  static Point point_of(const Halide::RDom& r) { return {r[0], r[1], r[2], r[3], r[4]}; }

  Cell cell_at(const Box& box, const Point& p) const {
    const int size = spec.variant.cell[kX];
    const Expr row = box.scalar(kFirstBase + int{kOut}) + box.look_up(kOut, kZ, p.z) +
                     box.look_up(kOut, kY, box.origin(kY, p.cell_y) + p.lane_y);
    const Expr x = p.cell_x * size - (row + size - 1) % sector() + size - 1;
    // Unsigned, so that Halide does not bound the cell by it: the cell's words would leave the registers.
    return {x, row + x, cast<uint32_t>(x) < cast<uint32_t>(max(box.extent(kX) - size + 1, 0))};
  }

  // A word of the point's row, which lies within so many cells from `cell` on, at some skew.
  Expr in_shared(const Expr& column, const Expr& cell, int cells, const Point& p) {
    const Expr first = (cell + 1) * words_in_cell() - kSectorBytes / kWordBytes;
    return stages.shared(unsafe_promise_clamped(column, first, (cell + cells + 1) * words_in_cell() - 1),
                         p.lane_y, p.cell_y, p.z);
  }

  // Of the cell that starts at `x`. The point's lane_x counts words.
  Expr skewed_word(const Expr& x, const Point& p) {
    const int words = words_in_cell();
    const Expr column = x / per_word() + p.lane_x;
    // With no skew, a cell has no use for the word after its last.
    const Expr next = select(p.lane_x + 1 < words, column + 1, (x - 1) / per_word() + words);
    return shifted(in_shared(column, p.cell_x, 1, p), in_shared(next, p.cell_x, 1, p), x);
  }
};

}  // namespace

Generator make_skewed_tile(const Specification& specification, const Halide::Target& target) {
  return SkewedTile::make(specification, target);
}

}  // namespace riffle::generators
