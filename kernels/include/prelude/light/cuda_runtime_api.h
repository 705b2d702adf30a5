// Stands for CUDA's header of this name while only device code is compiled.
#pragma once

#include "cuda_runtime.h"
