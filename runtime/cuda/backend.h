#pragma once

#include "planning/backend.h"

namespace riffle::detail::cuda {

const BackendImpl& backend();

}  // namespace riffle::detail::cuda
