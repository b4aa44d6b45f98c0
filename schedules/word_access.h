// Released schedule files may include this name.
#pragma once

#include "schedules/halide/word_access.h"
