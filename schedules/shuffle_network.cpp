#include "schedules/shuffle_network.h"
namespace riffle::schedules {
std::shared_ptr<Halide::Internal::IRMutator> interleave_within_lanes() { return std::make_shared<Halide::Internal::IRMutator>(); }
}
