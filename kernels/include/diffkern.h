// The device header: a checked accessor for kernels under test.
//
//     dk::Span<const float> x = dk::span(pointer, count);
//     float first = x[0];
//
// `--bounds on` defines DK_BOUNDS. A bad index then calls a reporter that does not return, and
// traps: the control flow that Julia, Numba and Rust emit. Without it, a span is a bare pointer.
#pragma once

namespace dk
{

#ifdef DK_BOUNDS
[[noreturn]] static __device__ __noinline__ void report_bounds(long long index, long long count)
{
    printf("index %lld is out of bounds for %lld elements\n", index, count);
    __trap();
    __builtin_unreachable();
}
#endif

template <typename Element> struct Span {
    Element *data;
    long long count;

    __device__ __forceinline__ Element &operator[](long long index) const
    {
#ifdef DK_BOUNDS
        if ((unsigned long long)index >= (unsigned long long)count) {
            report_bounds(index, count);
            __trap();
        }
#endif
        return data[index];
    }
};

template <typename Element>
__device__ __forceinline__ Span<Element> span(Element *data, long long count)
{
    return {data, count};
}

// An array of known size, such as a __shared__ one.
template <typename Element, unsigned long Count>
__device__ __forceinline__ Span<Element> span(Element (&array)[Count])
{
    return {array, (long long)Count};
}

} // namespace dk
