// Stands for CUDA's header of this name while only device code is compiled: the prelude has the
// rest of what device code takes from it.
#pragma once

static __device__ inline void cudaGridDependencySynchronize()
{
    asm volatile("griddepcontrol.wait;" ::: "memory");
}

static __device__ inline void cudaTriggerProgrammaticLaunchCompletion()
{
    asm volatile("griddepcontrol.launch_dependents;");
}
