// Stores leave an Intel core in order, and one that misses the first-level cache holds up all the others. A
// prefetch does not wait its turn, so with one for each line that a cell is about to write, those misses
// overlap. Halide's own `prefetch` takes a region from bounds inference, which cannot see through the table.
// This can go when Halide can prefetch the address of a store.
#pragma once

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// As LLVM numbers them.
enum CacheLevel : int { kSecondLevel = 2, kFirstLevel = 3 };

// Where `wanted` holds at run time, each turn of a loop first prefetches what it stores to `output`.
generators::Pass prefetch_stores(const Halide::Func& output, const Halide::Expr& wanted);

// Each cell first prefetches what lies `distance` bytes past its rows of a buffer, unless that is 0. Where
// successive steps of the loop `along` share a cache line, they take the rows in turns.
generators::Pass prefetch_rows_ahead(const std::string& buffer, const Halide::RVar& along,
                                     const Halide::Expr& distance, CacheLevel level = kSecondLevel);

// Each cell prefetches what lies `distance` bytes past its own bytes of a buffer, unless that is 0.
generators::Pass prefetch_ahead(const std::string& buffer, int cell_bytes, const Halide::Expr& distance,
                                CacheLevel level = kSecondLevel);

}  // namespace riffle::schedules
