/* A stand-in GPU that runs any PTX, and miscompiles one pattern:
 * tests/harness/data/emulating_driver.c. */
#pragma once

/* Puts it in the place of the NVIDIA driver, for children. */
void emulating_gpu_use(void);

/* Writes a kernel that sets %y, with %t as the thread's index, and stores max(y, -y) at `address`:
 * "%own" or "%first". The GPU gets it wrong for y < 0. */
void emulating_gpu_write_ptx(const char *path, const char *setting_y, const char *address);

/* Writes the kernel folder "abs", which goes wrong in every thread but the first. */
void emulating_gpu_write_kernel(void);
