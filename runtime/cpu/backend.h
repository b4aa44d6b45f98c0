#pragma once

#include "planning/backend.h"

namespace riffle::detail::cpu {

const BackendImpl& backend();

}  // namespace riffle::detail::cpu
