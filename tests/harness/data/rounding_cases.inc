/* Correct kernels that are hard on error bounds, for T = float and double. Thread i of THREADS reads
 * x and y, which hold INPUTS numbers in [-1, 1), and writes out[i], which starts as zero.
 *
 * CASE is also compiled as C, to be its own reference; DEVICE_CASE is judged against the donor.
 * DECIDED must pass in every build. DOUBTFUL may be undecided, but never a mismatch. */

/* Contraction and cancellation. */
CASE(axpy, T, DECIDED, out[i] = x[0] * x[i] + y[i];)
CASE(determinant, T, DECIDED, out[i] = x[i] * y[i + 1] - y[i] * x[i + 1];)
CASE(near_singular, T, DECIDED, T e = y[i] / 1024; out[i] = (x[i] + e) * (x[i] - e) - x[i] * x[i] + e;)
CASE(negated_product, T, DECIDED, T p = -(x[i] * y[i]); out[i] = y[i + 1] - p;)
CASE(chosen_product, T, DECIDED, T p = i % 2 ? x[i] * y[i] : x[i] * y[i + 1]; out[i] = p + x[i + 1];)
CASE(shared_product, T, DECIDED, T p = x[i] * y[i]; out[i] = (p + x[i + 1]) * (p - y[i + 1]) + p;)
CASE(halved, T, DECIDED, out[i] = x[i] / 2 + y[i];)
CASE(square_by_pow, T, DECIDED, out[i] = pow(fabs(x[i]), (T)2) - y[i];)
CASE(folded_call, T, DECIDED, out[i] = x[i] * exp((T)0.3) + sin((T)2);)
CASE(through_double, T, DECIDED, out[i] = (T)((double)x[i] * (double)y[i]) + x[i + 1];)
CASE(extremes, T, DECIDED, out[i] = fmax(fmin(x[i], y[i]), x[i + 1] * 0);)
CASE(chosen_minimum, T, DECIDED, out[i] = x[i] < y[i] ? x[i] : y[i];)
CASE(horner, T, DECIDED, T p = 0; for (int k = 0; k < 24; k++) p = p * x[i] + y[k]; out[i] = p;)
CASE(variance, T, DECIDED,
     T s = 0; T q = 0;
     for (int k = 0; k < 32; k++) { T v = 4 + x[32 * i + k]; s += v; q += v * v; }
     out[i] = q / 32 - (s / 32) * (s / 32);)
CASE(square_of_noise, T, DECIDED, T d = (x[i] * y[i] + 1) - 1 - x[i] * y[i]; out[i] = i % 4 ? x[i] : d * d;)

/* Long sums. */
CASE(dot, T, DECIDED, T s = 0; for (int k = 0; k < 512; k++) s += x[i + k] * y[k]; out[i] = s;)
CASE(equal_terms, T, DECIDED, T s = 0; for (int k = 0; k < 1000; k++) s += x[i]; out[i] = s;)
CASE(alternating, T, DECIDED,
     T s = 0; for (int k = 0; k < 200; k++) { s += 3 + x[i + k]; s -= 3 + y[i + k]; } out[i] = s;)
CASE(large_term_last, T, DECIDED,
     T s = 0; for (int k = 0; k < 100; k++) s += x[i + k] * x[i + k]; out[i] = s + 65536 * (2 + y[i]);)
CASE(kahan, T, DECIDED,
     T s = 0; T c = 0;
     for (int k = 0; k < 200; k++) { T v = x[i + k] * y[k] - c; T t = s + v; c = (t - s) - v; s = t; }
     out[i] = s;)

/* Errors that are correlated: they double, or are damped away. */
CASE(doubling, T, DECIDED, T v = x[i] * y[i] + 1; for (int k = 0; k < 40; k++) v = v + v; out[i] = v;)
CASE(squaring, T, DECIDED, T v = 1 + x[i] * y[i] / 256; for (int k = 0; k < 8; k++) v = v * v; out[i] = v;)
CASE(newton, T, DECIDED,
     T a = 2 + x[i]; T r = (T)0.4; for (int k = 0; k < 60; k++) r = r * (2 - a * r); out[i] = r;)
CASE(rotation, T, DECIDED,
     T c = cos(x[i]); T s = sin(x[i]); T u = 1; T v = 0;
     for (int k = 0; k < 200; k++) { T w = c * u - s * v; v = s * u + c * v; u = w; } out[i] = u;)
CASE(chebyshev, T, DECIDED,
     T a = 1; T b = x[i] / 2; for (int k = 0; k < 80; k++) { T c = x[i] * b - a; a = b; b = c; } out[i] = b;)
CASE(stable_logistic, T, DECIDED,
     T v = (T)0.5 + x[i] / 4; for (int k = 0; k < 150; k++) v = (T)2.8 * v * (1 - v); out[i] = v;)
CASE(chaotic_logistic, T, DOUBTFUL,
     T v = (T)0.5 + x[i] / 4; for (int k = 0; k < 150; k++) v = v * (T)3.9 - (T)3.9 * v * v; out[i] = v;)
CASE(conjugate_gradient, T, DECIDED,
     T u[8]; T r[10]; T p[10]; T q[8]; T rr = 0; p[0] = p[9] = 0;
     for (int k = 0; k < 8; k++) { u[k] = 0; p[k + 1] = r[k] = x[8 * i + k]; rr += r[k] * r[k]; }
     for (int n = 0; n < 6; n++) {
         T pq = 0; T next = 0;
         for (int k = 0; k < 8; k++) { q[k] = 3 * p[k + 1] - p[k] - p[k + 2]; pq += p[k + 1] * q[k]; }
         for (int k = 0; k < 8; k++) { u[k] += rr / pq * p[k + 1]; r[k] -= rr / pq * q[k]; next += r[k] * r[k]; }
         for (int k = 0; k < 8; k++) p[k + 1] = r[k] + next / rr * p[k + 1];
         rr = next;
     }
     out[i] = u[i % 8];)

/* The math library. */
CASE(roots, T, DECIDED, out[i] = sqrt(x[i] * x[i] + y[i] * y[i]) / (2 + x[i]) + cbrt(y[i]) + 1 / sqrt(2 + y[i]);)
CASE(exponentials, T, DECIDED, out[i] = exp(20 * x[i]) + expm1(y[i] / 64) * exp2(x[i]);)
CASE(logarithms, T, DECIDED, out[i] = log(1 + x[i] * x[i]) + log1p(y[i] / 2) - log2(2 + x[i]) * log10(3 + y[i]);)
CASE(trigonometry, T, DECIDED, out[i] = sin(9 * x[i]) * cos(y[i]) + tan(x[i]) + atan2(y[i], x[i]) + acos(x[i] * y[i]);)
CASE(powers, T, DECIDED, out[i] = pow(2 + x[i], 5 * y[i]) + hypot(x[i], y[i]);)
CASE(special, T, DECIDED, out[i] = erf(x[i]) + erfc(3 * y[i]) + lgamma(2 + x[i]) + tgamma(3 + y[i]) + sinh(x[i]);)
CASE(gelu, T, DECIDED, T v = 4 * x[i]; out[i] = v / 2 * (1 + tanh((T)0.797885 * (v + (T)0.044715 * v * v * v)));)
CASE(sum_of_exp, T, DECIDED, T s = 0; for (int k = 0; k < 100; k++) s += exp(x[i + k]); out[i] = log(s);)
CASE(scaled, T, DECIDED, int e; T m = frexp(x[i] * y[i] + 3, &e); out[i] = ldexp(m, e + 2) + fmod(9 * x[i] + y[i], (T)2);)

/* Infinities, NaNs and subnormals. */
CASE(domain_errors, T, DOUBTFUL, out[i] = sqrt(x[i] * y[i] + (T)0.1) + log(y[i] + (T)0.5);)
CASE(overflow, T, DOUBTFUL, T v = 2 * x[i]; for (int k = 0; k < 11; k++) v = v * v - y[i] * v; out[i] = v;)
CASE(underflow, T, DECIDED, T v = x[i]; for (int k = 0; k < 7; k++) v = v * v * y[i]; out[i] = v + v * v;)
CASE(online_softmax, T, DECIDED,
     T m = -(T)INFINITY; T s = 0;
     for (int k = 0; k < 16; k++) { T v = 9 * x[i + k] + y[k]; T n = fmax(m, v); s = s * exp(m - n) + exp(v - n); m = n; }
     out[i] = s;)

/* Decisions. The difference d is pure rounding, so every decision on it can flip. */
CASE(relu_by_branch, T, DECIDED,
     T d = (x[i] * y[i] + 1) - 1 - x[i] * y[i]; T v = i % 4 ? x[i] : d; if (v < 0) v = 0; out[i] = v;)
CASE(abs_and_clamp, T, DECIDED,
     T d = (x[i] * y[i] + 1) - x[i] * y[i]; T v = d > 1 ? 1 : d; T a = d - 1; out[i] = v + (a < 0 ? -a : a) + y[i];)
CASE(max_of_ties, T, DECIDED,
     T m = 0; for (int k = 1; k < 9; k++) { T v = (x[i] * k + 3 * k) / k; if (v > m) m = v; } out[i] = m;)
CASE(min_of_ties, T, DECIDED,
     T m = 9; for (int k = 1; k < 9; k++) { T v = (x[i] * k + 3 * k) / k; m = m <= v ? m : v; } out[i] = m;)
CASE(place_of_ties, int, DOUBTFUL,
     T m = 0; for (int k = 1; k < 9; k++) { T v = (x[i] * k + 3 * k) / k; if (v > m) { m = v; out[i] = k; } })
CASE(step_of_noise, T, DOUBTFUL, out[i] = (x[i] * y[i] + 1) - 1 > x[i] * y[i] ? 1 : 2;)
CASE(count_of_noise, int, DOUBTFUL,
     int n = 0; for (int k = 0; k < 8; k++) n += x[i + k] * y[k] + 1 >= x[i + k] * y[k] / 2 + x[i + k] * y[k] / 2 + 1; out[i] = n;)
CASE(index_at_edge, int, DOUBTFUL, out[i] = (int)((x[i] * y[i] + i) - x[i] * y[i]);)
CASE(ordinary_bins, int, DECIDED, out[i] = (int)floor(8 * x[i] * y[i] + 8);)
CASE(until_converged, T, DOUBTFUL,
     T v = 1; T d = 1; for (int k = 0; k < 99 && fabs(d) > (T)1e-7; k++) { d = (v * v - 2 - x[i]) / (3 * v); v -= d; } out[i] = v;)
CASE(mandelbrot, int, DOUBTFUL,
     T u = 0; T v = 0; int n = 0;
     for (; n < 150 && u * u + v * v < 4; n++) { T w = u * u - v * v + x[i] / 20 - (T)0.75; v = 2 * u * v + y[i] / 8; u = w; }
     out[i] = n;)

/* Floats that travel as bits. */
CASE(copied_by_bytes, T, DECIDED,
     T v = x[i] * y[i] + y[0]; T w;
     for (unsigned k = 0; k < sizeof v; k++) ((char *)&w)[k] = ((char *)&v)[k];
     out[i] = w - y[0];)
CASE(copied_in_struct, T, DECIDED,
     struct __attribute__((aligned(8))) { T re; T im; } a[2];
     a[0].re = x[i] * y[i] + y[0]; a[0].im = x[i]; a[1] = a[0]; out[i] = a[1].re - a[1].im * y[i];)
CASE(sign_by_bits, T, DECIDED, out[i] = copysign(x[i] * y[i] + 1, y[i]) + fabs(x[i] * x[i] - y[i]);)

DEVICE_CASE(shuffled_sum, T, DECIDED,
     T s = x[i] * y[i] + x[0]; for (int d = 16; d; d /= 2) s += __shfl_xor_sync(~0u, s, d); out[i] = s;)
DEVICE_CASE(shared_jacobi, T, DECIDED,
     __shared__ T u[66]; int t = threadIdx.x + 1; u[t] = x[i]; if (t < 3) u[65 * (t - 1)] = 0;
     for (int k = 0; k < 40; k++) { __syncthreads(); T v = (T)0.49 * (u[t - 1] + u[t + 1]) + y[i]; __syncthreads(); u[t] = v; }
     out[i] = u[t];)
DEVICE_CASE(atomic_sum, T, DECIDED, for (int k = 0; k < 16; k++) atomicAdd(out + k % 4, x[16 * i + k] * y[k]);)
DEVICE_CASE(atomic_large_term, T, DECIDED, atomicAdd(out, i == 77 ? (T)3e7 : (T)0.9 + x[i] / 16);)
DEVICE_CASE(atomic_ones, T, DECIDED, atomicAdd(out + (int)(4 + 4 * x[i]), (T)1);)
DEVICE_CASE(sum_by_cas, float, DECIDED,
     int old = atomicAdd((int *)out, 0); int seen;
     do { seen = old; old = atomicCAS((int *)out, seen, __float_as_int(__int_as_float(seen) + (float)x[i])); } while (old != seen);)
DEVICE_CASE(max_by_bits, float, DECIDED, atomicMax((int *)out, __float_as_int((float)(x[i] * y[i] + 2)));)
DEVICE_CASE(histogram_at_edges, int, DOUBTFUL, atomicAdd(out + (int)((x[i] * y[i] + i % 16 + 1) - x[i] * y[i]), 1);)
DEVICE_CASE(tickets, int, DOUBTFUL, if (i) out[atomicAdd(out, 1) + 1] = i;)
DEVICE_CASE(intrinsics, float, DECIDED,
     float a = x[i]; float s; float c; __sincosf(3 * a, &s, &c);
     out[i] = __expf(a) * s + __fdividef(c, 2 + a) + __logf(2 + a) + rsqrtf(3 + a) + __powf(2 + a, a) + __saturatef(a * a - s);)
DEVICE_CASE(cuda_functions, T, DECIDED,
     T s; T c; sincospi(x[i], &s, &c); out[i] = s * erfinv(y[i]) + c * normcdf(x[i]) + normcdfinv((T)0.5 + y[i] / 2) + erfcx(x[i]) + j0(9 * y[i]);)
DEVICE_CASE(halves, unsigned short, DECIDED,
     unsigned short s = half_of(0); for (int k = 0; k < 12; k++) s = half_add(s, half_mul(half_of(x[i + k]), half_of(y[k]))); out[i] = s;)
DEVICE_CASE(packed_halves, unsigned short, DECIDED,
     unsigned a = half_of(x[i] * y[i] + 1) | half_of(y[i]) << 16; unsigned b = a;
     for (int k = 0; k < 4; k++) b = pair_add(pair_mul(a, __byte_perm(b, 0, 0x1032)), a);
     out[i] = i % 2 ? b >> 16 : b;)
