// NVRTC has no C++ library. This gives device code libcu++ in place of <limits>, <type_traits>,
// <utility>, <array> and <functional>, and of std::min and std::max.
#pragma once

#include "libc.h"

#include <cuda/std/array>
#include <cuda/std/functional>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace std
{
using namespace ::cuda::std;
}
