// One riffle.Chain node of one session. Many runs may use it at once.
#pragma once

#include <list>
#include <mutex>

#include "route.h"

namespace riffle::ort {

class Chain {
 public:
  explicit Chain(Engine engine)
      : engine_(engine), allocator_(engine.own<OrtAllocator>(nullptr, ReleaseAllocator)) {}

  const Engine& engine() const { return engine_; }

  Status load(const OrtKernelInfo* info);
  Status compute(OrtKernelContext* context);

 private:
  using SharedRoute = std::shared_ptr<const Route>;  // a run keeps it, as another may drop it from the cache

  Status read_inputs(const OrtKernelContext* context, std::vector<TensorView>& inputs) const;
  Status find_route(const std::vector<TensorView>& inputs, SharedRoute& route);
  Status run(const OrtKernelContext* context, const Route& route, const std::vector<TensorView>& inputs,
             void* output) const;

  Engine engine_;
  Owned<OrtAllocator> allocator_;  // the session's arena
  Recipe recipe_;
  int cores_ = 1;

  std::mutex mutex_;
  std::list<std::pair<std::vector<int64_t>, SharedRoute>> routes_;  // the last used first
};

}  // namespace riffle::ort
