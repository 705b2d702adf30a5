// Synchronisation patterns, model-labelled. A kernel named racy_* has a race, and one named
// correct_* has none. A PAIR is one of each, differing by what depends on SAFE.
//
// Every kernel runs as 4 blocks of 64 threads. `out` and `g` are 256 ints each, and start as zeros.
#define T ((int)threadIdx.x)
#define B ((int)blockIdx.x)
#define I (B * 64 + T)
#define LANE (T % 32)
#define WARP (T / 32)
#define ARGUMENTS int *out, int *g
#define RACY(name) extern "C" __global__ void racy_##name(ARGUMENTS)
#define CORRECT(name) extern "C" __global__ void correct_##name(ARGUMENTS)
#define PAIR(name)                                                                                 \
    template <bool SAFE> __device__ void name(ARGUMENTS);                                          \
    RACY(name)                                                                                     \
    {                                                                                              \
        name<false>(out, g);                                                                       \
    }                                                                                              \
    CORRECT(name)                                                                                  \
    {                                                                                              \
        name<true>(out, g);                                                                        \
    }                                                                                              \
    template <bool SAFE> __device__ void name(ARGUMENTS)

#define IF_SAFE(statement)                                                                         \
    if (SAFE)                                                                                      \
    statement
#define VOLATILE(location) (*(volatile int *)&(location))
#define ASM(text) asm volatile(text ::: "memory")
// A run on a GPU defines this with a limit.
#ifndef WAIT_UNTIL
#define WAIT_UNTIL(condition) while (!(condition))
#endif

#define LOAD(name, qualifiers)                                                                     \
    __device__ int name(int *address)                                                              \
    {                                                                                              \
        int value;                                                                                 \
        asm volatile("ld." qualifiers ".b32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");   \
        return value;                                                                              \
    }
#define STORE(name, instruction)                                                                   \
    __device__ void name(int *address, int value)                                                  \
    {                                                                                              \
        asm volatile(instruction ".s32 [%0], %1;" ::"l"(address), "r"(value) : "memory");          \
    }
LOAD(load_relaxed, "relaxed.gpu")
LOAD(load_acquire, "acquire.gpu")
LOAD(load_acquire_block, "acquire.cta")
LOAD(load_regardless, "weak")
STORE(store_regardless, "st.weak")
STORE(store_relaxed, "st.relaxed.gpu")
STORE(store_release, "st.release.gpu")
STORE(store_release_block, "st.release.cta")
STORE(add_release, "red.release.gpu.add")
STORE(add_in_block, "red.relaxed.cta.add")

__device__ void copy_async(int *shared, const int *global)
{
    asm volatile("{ .reg .u64 s, g; cvta.to.shared.u64 s, %0; cvta.to.global.u64 g, %1;"
                 "cp.async.ca.shared.global [s], [g], 4; }" ::"l"(shared),
                 "l"(global)
                 : "memory");
}

// Barriers

PAIR(read_after_write)
{
    __shared__ int s[64];
    s[T] = T + 1;
    IF_SAFE(__syncthreads());
    out[I] = s[63 - T];
}

PAIR(write_after_read)
{
    __shared__ int s[64];
    s[T] = T + 1;
    __syncthreads();
    out[I] = s[63 - T];
    IF_SAFE(__syncthreads());
    s[T] = -1;
    __syncthreads();
    g[I] = s[T ^ 1];
}

PAIR(write_after_write)
{
    __shared__ int s[64];
    s[T] = 1;
    IF_SAFE(__syncthreads());
    s[T ^ 32] = 2;
    __syncthreads();
    out[I] = s[T];
}

PAIR(broadcast)
{
    __shared__ int s;
    if (T == 0)
        s = B + 1;
    IF_SAFE(__syncthreads());
    out[I] = s;
}

PAIR(tile_loop)
{
    __shared__ int s[64];
    int sum = 0;
    for (int round = 1; round <= 3 + g[0]; round++) {
        s[T] = round * T;
        __syncthreads();
        sum += s[(T + 1) % 64];
        IF_SAFE(__syncthreads());
    }
    out[I] = sum;
}

PAIR(double_buffer)
{
    __shared__ int s[2][64];
    int value = T;
    for (int round = 0; round < 4 + g[0]; round++) {
        int *tile = s[SAFE ? round % 2 : round / 2 % 2];
        tile[T] = value;
        __syncthreads();
        value += tile[(T + 33) % 64];
    }
    out[I] = value;
}

PAIR(tree_sum)
{
    __shared__ int s[64];
    s[T] = T + 1;
    __syncthreads();
    for (int half = 32; half; half /= 2) {
        if (T < half)
            s[T] += s[T + half];
        IF_SAFE(__syncthreads());
    }
    out[I] = s[T];
}

PAIR(scan_in_place)
{
    __shared__ int s[64];
    s[T] = T + 1;
    for (int step = 1; step < 64; step *= 2) {
        __syncthreads();
        int left = T >= step ? s[T - step] : 0;
        IF_SAFE(__syncthreads());
        s[T] += left;
    }
    out[I] = s[T];
}

PAIR(voting_barrier)
{
    __shared__ int s[64];
    s[T] = T + 1;
    int votes = SAFE ? __syncthreads_count(T % 2) : __popc(__ballot_sync(~0u, T % 2));
    out[I] = s[T ^ 32] + votes;
}

PAIR(exited_threads)
{
    __shared__ int s[64];
    if (T >= 40)
        return;
    s[T] = T + 1;
    IF_SAFE(__syncthreads());
    out[I] = s[39 - T];
}

PAIR(global_within_block)
{
    g[I] = T + 1;
    IF_SAFE(__syncthreads());
    out[I] = g[I ^ 32];
}

PAIR(barrier_across_blocks)
{
    g[I] = I + 1;
    __syncthreads();
    out[I] = g[I ^ (SAFE ? 63 : 64)];
}

PAIR(named_barrier_handoff)
{
    __shared__ int s[32];
    if (WARP == 0) {
        IF_SAFE(s[LANE] = T + 1);
        ASM("bar.arrive 1, 64;");
        if (!SAFE)
            s[LANE] = T + 1;
    } else {
        ASM("bar.sync 1, 64;");
        out[I] = s[LANE];
    }
}

PAIR(separate_named_barriers)
{
    __shared__ int s[64];
    s[T] = T + 1;
    if (WARP == 0)
        ASM("bar.sync 1, 32;");
    else
        ASM("bar.sync 2, 32;");
    out[I] = s[T ^ (SAFE ? 1 : 32)];
}

// Warps

PAIR(warp_exchange)
{
    __shared__ int s[64];
    s[T] = T + 1;
    IF_SAFE(__syncwarp());
    out[I] = s[T ^ 1];
}

PAIR(syncwarp_across_warps)
{
    __shared__ int s[64];
    s[T] = T + 1;
    __syncwarp();
    out[I] = s[T ^ (SAFE ? 16 : 32)];
}

PAIR(half_warp_sync)
{
    __shared__ int s[64];
    s[T] = T + 1;
    __syncwarp(LANE < 16 ? 0xffffu : 0xffff0000u);
    out[I] = s[T ^ (SAFE ? 8 : 16)];
}

PAIR(chained_warp_syncs)
{
    __shared__ int s;
    if (T == 0)
        s = g[0] + 5;
    if (SAFE && T < 2)
        __syncwarp(3);
    if (T == 1 || T == 2)
        __syncwarp(6);
    if (T == 2)
        out[I] = s;
}

PAIR(shuffle_is_no_barrier)
{
    __shared__ int s[64];
    s[T] = T + 1;
    int partner = __shfl_xor_sync(~0u, T, 1);
    IF_SAFE(__syncwarp());
    out[I] = s[partner];
}

PAIR(acquired_by_one_lane)
{
    if (I == 192) {
        g[1] = 42;
        store_release(g, 1);
    } else if (I < 32) {
        WAIT_UNTIL(__shfl_sync(~0u, T == 0 ? load_acquire(g) : 1, SAFE ? 0 : 1));
        out[I] = g[1];
    }
}

PAIR(volatile_warp_sum)
{
    __shared__ volatile int s[64];
    s[T] = T + 1;
    __syncthreads();
    for (int half = 32; half && WARP == 0; half /= 2) {
        int sum = s[T] + s[T + half];
        IF_SAFE(__syncwarp());
        s[T] = sum;
        IF_SAFE(__syncwarp());
    }
    if (T == 0)
        out[B] = s[0];
}

PAIR(volatile_warp_maximum)
{
    __shared__ volatile int s[64];
    s[T] = T * 37 % 64;
    __syncthreads();
    for (int half = 32; half && WARP == 0; half /= 2) {
        if (T < half && s[T] < s[T + half])
            s[T] = s[T + half];
        IF_SAFE(__syncwarp());
    }
    if (T == 0)
        out[B] = s[0];
}

PAIR(volatile_across_warps)
{
    __shared__ volatile int s[64];
    s[T] = 0;
    __syncthreads();
    s[T] = T + 1;
    IF_SAFE(__syncthreads());
    out[I] = s[T ^ 32];
}

PAIR(fence_is_no_barrier)
{
    __shared__ int s[64];
    s[T] = T + 1;
    __threadfence();
    IF_SAFE(__syncthreads());
    out[I] = s[T ^ 32];
}

// Values and sizes

PAIR(same_value_in_shared)
{
    __shared__ int s;
    s = SAFE ? 7 : T;
    out[I] = VOLATILE(s);
}

PAIR(same_value_across_blocks)
{
    if (T == 0)
        out[0] = SAFE ? 7 : B + 1;
}

PAIR(neighbouring_bytes)
{
    __shared__ char s[64];
    s[SAFE ? T : T / 2 * 2] = (char)T;
    __syncthreads();
    out[I] = s[T / 2 * 2];
}

PAIR(mixed_sizes)
{
    __shared__ int s[64];
    s[T] = ~T;
    IF_SAFE(__syncthreads());
    out[I] = ((unsigned char *)s)[4 * (T ^ 32) + 2];
}

PAIR(unused_vector_element)
{
    int first, second;
    if (I == 255)
        g[1] = 9;
    asm volatile("ld.v2.b32 {%0, %1}, [%2];" : "=r"(first), "=r"(second) : "l"(g) : "memory");
    out[I] = SAFE ? first : second;
}

PAIR(speculative_load)
{
    __shared__ int s;
    if (T == 0)
        s = 1;
    __syncthreads();
    int value = load_regardless(&s);
    if (T == 40)
        s = 2;
    out[I] = T == (SAFE ? 40 : 21) ? value : 0;
}

PAIR(read_becomes_address)
{
    __shared__ int s[64];
    s[T] = 0;
    __syncthreads();
    s[T] = T;
    IF_SAFE(__syncthreads());
    out[I] = g[s[T ^ 32]];
}

PAIR(read_decides_branch)
{
    __shared__ int s;
    if (T == 0)
        s = 0;
    __syncthreads();
    if (T == 63)
        s = 1;
    IF_SAFE(__syncthreads());
    if (s)
        out[I] = 1;
}

PAIR(stencil_in_place)
{
    int sum = out[(I + 255) % 256] + out[(I + 1) % 256] + I;
    (SAFE ? g : out)[I] = sum;
}

// Atomics

PAIR(counter)
{
    if (SAFE)
        atomicAdd(out, 1);
    else
        out[0]++;
}

PAIR(histogram_cleared)
{
    __shared__ int bins[8];
    if (T < 8)
        bins[T] = 0;
    IF_SAFE(__syncthreads());
    atomicAdd(&bins[T * 5 % 8], 1);
    __syncthreads();
    out[I] = bins[T % 8];
}

PAIR(histogram_read)
{
    atomicAdd(&g[B * 8 + T % 8], 1);
    IF_SAFE(__syncthreads());
    out[I] = g[B * 8 + T % 8];
}

PAIR(block_scoped_atomic)
{
    add_in_block(&out[SAFE ? B : 0], 1);
}

CORRECT(compare_and_swap_loop)
{
    int seen = out[0], guess;
    do {
        guess = seen;
        seen = atomicCAS(out, guess, guess + T);
    } while (seen != guess);
}

CORRECT(atomic_append)
{
    out[atomicAdd(g, 1)] = 1;
}

CORRECT(last_ticket_resets_counter)
{
    if (atomicAdd(g, 1) == 255)
        g[0] = 0;
}

// Flags

// Thread 0 of block 3 hands a value to thread 0 of block 0.
#define MESSAGE(send, receive)                                                                     \
    if (I == 192) {                                                                                \
        g[1] = 42;                                                                                 \
        send;                                                                                      \
    } else if (I == 0) {                                                                           \
        receive;                                                                                   \
        out[0] = g[1];                                                                             \
    }

PAIR(volatile_flag)
{
    MESSAGE(IF_SAFE(__threadfence()); VOLATILE(g[0]) = 1, WAIT_UNTIL(VOLATILE(g[0]));
            IF_SAFE(__threadfence()))
}

PAIR(sender_fence)
{
    MESSAGE(IF_SAFE(__threadfence()); atomicExch(g, 1), WAIT_UNTIL(atomicAdd(g, 0));
            __threadfence())
}

PAIR(receiver_fence)
{
    MESSAGE(__threadfence(); atomicExch(g, 1), WAIT_UNTIL(atomicAdd(g, 0));
            IF_SAFE(__threadfence()))
}

PAIR(fence_scope)
{
    MESSAGE(SAFE ? __threadfence_system() : __threadfence_block();
            atomicExch(g, 1), WAIT_UNTIL(atomicAdd(g, 0)); __threadfence())
}

PAIR(release_store)
{
    MESSAGE(SAFE ? store_release(g, 1) : store_relaxed(g, 1), WAIT_UNTIL(load_acquire(g)))
}

PAIR(acquire_load)
{
    MESSAGE(store_release(g, 1), WAIT_UNTIL(SAFE ? load_acquire(g) : load_relaxed(g)))
}

PAIR(release_scope)
{
    MESSAGE(SAFE ? store_release(g, 1) : store_release_block(g, 1), WAIT_UNTIL(load_acquire(g)))
}

PAIR(write_after_release)
{
    MESSAGE(store_release(g, 1); g[SAFE ? 2 : 1] = 43, WAIT_UNTIL(load_acquire(g)))
}

PAIR(release_sequence)
{
    MESSAGE(store_release(g, 1), WAIT_UNTIL(load_relaxed(g) == 2); __threadfence())
    if (I == 64) {
        WAIT_UNTIL(load_relaxed(g) == 1);
        SAFE ? (void)atomicAdd(g, 1) : store_relaxed(g, 2);
    }
}

PAIR(relayed_flag)
{
    MESSAGE(store_release(g, 1), WAIT_UNTIL(load_acquire(g + 2)))
    if (I == 64) {
        WAIT_UNTIL(SAFE ? load_acquire(g) : load_relaxed(g));
        store_relaxed(g + 3, 1);
        SAFE ? store_release(g + 2, 1) : store_relaxed(g + 2, 1);
    }
}

PAIR(volatile_data_and_flag)
{
    if (I == 192) {
        VOLATILE(g[1]) = 42;
        IF_SAFE(__threadfence());
        VOLATILE(g[0]) = 1;
    } else if (I == 0) {
        WAIT_UNTIL(VOLATILE(g[0]));
        out[0] = VOLATILE(g[1]);
    }
}

CORRECT(value_packed_with_its_flag)
{
    int word = 1;
    if (T == 0) {
        if (B)
            WAIT_UNTIL(word = VOLATILE(g[B - 1]));
        VOLATILE(g[B]) = out[B] = word + 1;
    }
}

PAIR(flag_in_shared)
{
    __shared__ int ready, value;
    if (T == 0)
        ready = value = 0;
    __syncthreads();
    if (T == 32) {
        value = 42;
        SAFE ? store_release_block(&ready, 1) : store_relaxed(&ready, 1);
    } else if (T == 0) {
        WAIT_UNTIL(load_acquire_block(&ready));
        out[B] = value;
    }
}

PAIR(flag_within_warp)
{
    if (T == 1) {
        g[64 + B] = 42;
        IF_SAFE(__threadfence_block());
        VOLATILE(g[B]) = 1;
    } else if (T == 0) {
        WAIT_UNTIL(VOLATILE(g[B]));
        IF_SAFE(__threadfence_block());
        out[B] = g[64 + B];
    }
}

PAIR(block_publishes_through_leader)
{
    if (B == 1) {
        g[I] = T + 1;
        IF_SAFE(__syncthreads());
        if (T == 0)
            store_release(g, 1);
    } else if (B == 0) {
        if (T == 0)
            WAIT_UNTIL(load_acquire(g));
        __syncthreads();
        out[I] = g[64 + T];
    }
}

PAIR(grid_barrier)
{
    out[I] = I + 1;
    __syncthreads();
    if (T == 0) {
        add_release(g, 1);
        WAIT_UNTIL(load_acquire(g) == 4);
    }
    IF_SAFE(__syncthreads());
    if (I)
        g[I] = out[255 - I];
}

PAIR(last_block_sums)
{
    __shared__ bool last;
    if (T == 0) {
        g[1 + B] = B + 1;
        IF_SAFE(__threadfence());
        last = atomicAdd(g, 1) == 3;
    }
    __syncthreads();
    if (last && T < 4)
        out[T] = g[1 + T];
    if (last && T == 0)
        g[0] = 0;
}

PAIR(fence_then_barrier_then_ticket)
{
    __shared__ bool last;
    out[I] = I + 1;
    __threadfence();
    IF_SAFE(__syncthreads());
    if (T == 0)
        last = atomicAdd(g, 1) == 3;
    __syncthreads();
    if (last) {
        __threadfence();
        g[64 + T] = out[T] + out[64 + T] + out[128 + T] + out[192 + T];
    }
}

// Locks

PAIR(spin_lock)
{
    if (LANE < 2) {
        WAIT_UNTIL(atomicCAS(g, 0, 1) == 0);
        IF_SAFE(__threadfence());
        out[0]++;
        IF_SAFE(__threadfence());
        atomicExch(g, 0);
    }
}

PAIR(different_locks)
{
    int *lock = &g[SAFE ? 0 : B];
    if (T == 0) {
        WAIT_UNTIL(atomicCAS(lock, 0, 1) == 0);
        __threadfence();
        out[0]++;
        store_release(lock, 0);
    }
}

PAIR(ticket_lock)
{
    if (LANE == 0) {
        int ticket = atomicAdd(g, 1);
        WAIT_UNTIL(load_acquire(g + 1) == ticket);
        IF_SAFE(out[0] += T + 1);
        store_release(g + 1, ticket + 1);
        if (!SAFE)
            out[0] += T + 1;
    }
}

// Asynchronous copies

PAIR(copy_waited_for)
{
    __shared__ int s[64];
    s[T] = 1;
    copy_async(&s[T], &g[I]);
    IF_SAFE(ASM("cp.async.wait_all;"));
    __syncthreads();
    out[I] = s[T];
    ASM("cp.async.wait_all;");
}

PAIR(copy_of_another_thread)
{
    __shared__ int s[64];
    s[T] = 1;
    copy_async(&s[T], &g[I]);
    __syncthreads();
    ASM("cp.async.wait_all;");
    IF_SAFE(__syncthreads());
    out[I] = s[T ^ 32];
}

PAIR(copy_groups)
{
    __shared__ int s[2][64];
    for (int stage = 0; stage < 2; stage++) {
        s[stage][T] = 1;
        copy_async(&s[stage][T], &g[I]);
        ASM("cp.async.commit_group;");
    }
    ASM("cp.async.wait_group 1;");
    __syncthreads();
    out[I] = s[SAFE ? 0 : 1][T ^ 32];
    ASM("cp.async.wait_all;");
}

PAIR(every_lane_sets_then_reads)
{
    __shared__ int s[2];
    store_regardless(s, SAFE ? 7 : 7 + WARP);
    out[I] = load_regardless(s);
}

PAIR(exit_after_arriving)
{
    __shared__ int s[32];
    if (WARP == 1) {
        s[LANE] = T;
        ASM("bar.arrive 2, 64;");
        if (!SAFE && LANE == 5)
            store_regardless(s + 5, 0);
        return;
    }
    ASM("bar.sync 2, 64;");
    out[I] = s[31 - LANE];
}

PAIR(slot_reused_after_acknowledgement)
{
    for (int turn = 1; turn <= 3; turn++) {
        if (I == 128) {
            WAIT_UNTIL(load_acquire(g + 2) == turn - 1);
            g[1] = turn * 11;
            store_release(g, turn);
        } else if (I == 0) {
            WAIT_UNTIL(load_acquire(g) == turn);
            out[turn] = g[1];
            SAFE ? store_release(g + 2, turn) : store_relaxed(g + 2, turn);
        }
    }
}

PAIR(wait_for_enough_arrivals)
{
    if (T == 0 && B > 0) {
        g[B] = B;
        SAFE || B != 2 ? add_release(g, 1) : (void)atomicAdd(g, 1);
    } else if (I == 0) {
        WAIT_UNTIL(load_acquire(g) == 3);
        out[0] = g[1] + g[2] + g[3];
    }
}

PAIR(acquired_by_one_thread_of_a_block)
{
    if (I == 255) {
        g[1] = 42;
        store_release(g, 1);
    } else if (B == 0) {
        if (T == 0)
            WAIT_UNTIL(load_acquire(g));
        SAFE ? __syncthreads() : __syncwarp();
        out[I] = g[1];
    }
}

PAIR(shuffle_after_a_flag_is_no_barrier)
{
    __shared__ int s[32];
    if (I == 192) {
        store_release(g, 1);
    } else if (I < 32) {
        s[T] = T + 1;
        WAIT_UNTIL(load_acquire(g));
        int partner = __shfl_xor_sync(~0u, T, 1);
        IF_SAFE(__syncwarp());
        out[I] = s[partner];
    }
}
