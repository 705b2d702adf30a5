// Forces between bodies. Nearly all of it is arithmetic on registers, the worst case for shadows.
extern "C" __global__ void nbody(const float *place, const float *mass, float *force)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float fx = 0, fy = 0, fz = 0;
    for (int j = 0; j < BODIES; j++) {
        float dx = place[3 * j] - place[3 * i];
        float dy = place[3 * j + 1] - place[3 * i + 1];
        float dz = place[3 * j + 2] - place[3 * i + 2];
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float pull = mass[j] * inverse * inverse * inverse;
        fx += dx * pull;
        fy += dy * pull;
        fz += dz * pull;
    }
    force[3 * i] = fx;
    force[3 * i + 1] = fy;
    force[3 * i + 2] = fz;
}
