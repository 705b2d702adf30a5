// Stands for CUDA's header of this name while only device code is compiled: the prelude already
// has all that device code takes from it.
#pragma once
