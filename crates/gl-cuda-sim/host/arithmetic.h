// CUDA's arithmetic and atomic functions on the host, beyond those of math.h.
#pragma once

namespace gl_cuda_sim {

// The type in which CUDA compares an A with a B. Other types are left to the user's own overloads.
template <class A, class B>
using Number = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, std::common_type_t<A, B, int>>;

// An atomic's operand takes the type of its address, as in `atomicAdd(unsigned_counter, 1)`.
template <class T> using Operand = std::common_type_t<T>;

template <class T> T replace(T* at, Operand<T> value) {
    T old = *at;
    *at = value;
    return old;
}

}  // namespace gl_cuda_sim

// As in CUDA, a NaN loses to a number.
template <class A, class B, class T = gl_cuda_sim::Number<A, B>> T min(A a, B b) { return (T)a < (T)b || b != b ? (T)a : (T)b; }
template <class A, class B, class T = gl_cuda_sim::Number<A, B>> T max(A a, B b) { return (T)a > (T)b || b != b ? (T)a : (T)b; }

#define ATOMIC(name, result) \
    template <class T> T name(T* at, gl_cuda_sim::Operand<T> value) { return gl_cuda_sim::replace(at, result); }
ATOMIC(atomicAdd, *at + value)
ATOMIC(atomicSub, *at - value)
ATOMIC(atomicMin, min(*at, value))
ATOMIC(atomicMax, max(*at, value))
ATOMIC(atomicAnd, *at & value)
ATOMIC(atomicOr, *at | value)
ATOMIC(atomicXor, *at ^ value)
ATOMIC(atomicExch, value)
#undef ATOMIC
template <class T> T atomicCAS(T* at, gl_cuda_sim::Operand<T> expected, gl_cuda_sim::Operand<T> value) {
    return gl_cuda_sim::replace(at, *at == expected ? value : *at);
}

template <class T> T __ldg(const T* at) { return *at; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __uint_as_float(unsigned bits) { return gl_cuda_sim::argument<float>(&bits); }
inline float __int_as_float(int bits) { return gl_cuda_sim::argument<float>(&bits); }
inline unsigned __float_as_uint(float x) { return gl_cuda_sim::argument<unsigned>(&x); }
inline int __float_as_int(float x) { return gl_cuda_sim::argument<int>(&x); }

// These round to the nearest, saturate, and make NaN 0.
inline unsigned __float2uint_rn(float x) { return x >= 0x1p32f ? UINT32_MAX : x > 0 ? (unsigned)rintf(x) : 0; }
inline int __float2int_rn(float x) { return x >= 0x1p31f ? INT32_MAX : x < -0x1p31f ? INT32_MIN : x == x ? (int)rintf(x) : 0; }

// The functions of NVIDIA's device library that convert halves, which a kernel declares itself.
extern "C" float __nv_half2float(unsigned short bits) {
    int exponent = bits >> 10 & 31, mantissa = bits & 1023;
    float size = exponent == 31 ? (mantissa ? NAN : INFINITY) : ldexpf(mantissa + (exponent ? 1024 : 0), max(exponent, 1) - 25);
    return bits >> 15 ? -size : size;
}

extern "C" unsigned short __nv_float2half_rn(float x) {
    if (x != x) return 0x7fff;
    float size = fminf(fabsf(x), 65536);
    int exponent = size < 0x1p-14f ? -14 : ilogbf(size);
    // A mantissa that rounds up to 2048 carries into the exponent, as far as infinity.
    return (signbit(x) ? 0x8000 : 0) + ((exponent + 14) << 10) + (int)rintf(ldexpf(size, 10 - exponent));
}

// Macros, since some C libraries declare these names for themselves.
#define rsqrtf(x) (1 / sqrtf(x))
#define __sinf sinf
#define __cosf cosf
#define __expf expf
#define __logf logf
#define __powf powf
