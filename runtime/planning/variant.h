// Released schedule files may include this name.
#pragma once

#include "kernels/variant.h"
