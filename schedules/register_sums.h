// Released schedule files may include this name.
#pragma once

#include "schedules/halide/register_sums.h"
