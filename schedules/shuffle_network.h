// Released schedule files may include this name.
#pragma once

#include "schedules/halide/shuffle_network.h"
