// Converts between a tensor and a picture, in either direction, in one pass.
//
// Each thread takes four pixels of a row through the same stages: load, decode, scale, apply a
// curve, arrange the channels, scale, encode and store. Every thread of a launch makes the same
// choices, so one kernel serves all formats. Those choices take longer than the memory does if a
// texel has only four bytes. For that, the same code is also compiled with the usual choices made.
//
// The enums and structures mirror those of convert/mod.rs, which documents their fields.

extern "C" __device__ float __nv_half2float(unsigned short bits);
extern "C" __device__ unsigned short __nv_float2half_rn(float value);

#define INLINE __device__ __forceinline__
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < count; index++)

enum class Access : unsigned { Elements, Planes, Triples, Texels, Surface2d, Surface3d, SurfaceLayered, SurfaceCube };
enum class Encoding : unsigned { Unsigned, Signed, Half, BFloat, Float, Rgb10A2, SmallFloats };
enum class Curve : unsigned { None, EncodeSrgb, DecodeSrgb, ToDistance, ToDepth };

struct Side {
    long long x_stride, y_stride, z_stride, channel_stride;
    uint3 origin;
    Access access;
    unsigned element_bytes, element_count;
    Encoding encoding;
    int smallest;
    unsigned largest;
    unsigned channels;
    float scale[4], bias[4];
};

struct Job {
    uint3 size;
    unsigned takes_neighbours;
    unsigned is_exact, swaps_red_and_blue, opaque;
    Curve curve;
    unsigned curved_channels;
    float inverse_near, inverse_far;
};

constexpr int PIXELS = 4;
constexpr int THREADS = 256;

// The channels of a thread's pixels. Each is in turn stored bits, a float, and stored bits again.
struct Pixels {
    unsigned words[PIXELS][4];
};

// Where a thread's pixels are: the first at x, and the others next to it or a block's width apart.
struct Place {
    unsigned x, y, z, width;
    bool are_neighbours;

    INLINE unsigned column(int pixel) const { return x + pixel * (are_neighbours ? 1 : blockDim.x); }
    INLINE bool has(int pixel) const { return pixel == 0 || column(pixel) < width; }
};

// ---- Loads and stores ----

template <int Bytes> struct Unit;
template <> struct Unit<1> { using Type = unsigned char; };
template <> struct Unit<2> { using Type = unsigned short; };
template <> struct Unit<4> { using Type = unsigned; };
template <> struct Unit<8> { using Type = uint2; };
template <> struct Unit<16> { using Type = uint4; };

template <class T> INLINE void split(T unit, unsigned* words) { words[0] = unit; }
INLINE void split(uint2 unit, unsigned* words) { words[0] = unit.x, words[1] = unit.y; }
INLINE void split(uint4 unit, unsigned* words) { words[0] = unit.x, words[1] = unit.y, words[2] = unit.z, words[3] = unit.w; }

template <class T> INLINE void join(const unsigned* words, T& unit) { unit = words[0]; }
INLINE void join(const unsigned* words, uint2& unit) { unit = make_uint2(words[0], words[1]); }
INLINE void join(const unsigned* words, uint4& unit) { unit = make_uint4(words[0], words[1], words[2], words[3]); }

struct InMemory {
    char* at;

    template <class T> INLINE T load() const { return *(const T*)at; }
    template <class T> INLINE void store(T unit) const { *(T*)at = unit; }
};

template <Access Kind> struct OnSurface {
    cudaSurfaceObject_t surface;
    int byte, y, z;

    template <class T> INLINE T load() const {
        if constexpr (Kind == Access::Surface2d) return surf2Dread<T>(surface, byte, y);
        else if constexpr (Kind == Access::Surface3d) return surf3Dread<T>(surface, byte, y, z);
        else if constexpr (Kind == Access::SurfaceLayered) return surf2DLayeredread<T>(surface, byte, y, z);
        else return surfCubemapread<T>(surface, byte, y, z);
    }

    template <class T> INLINE void store(T unit) const {
        if constexpr (Kind == Access::Surface2d) surf2Dwrite(unit, surface, byte, y);
        else if constexpr (Kind == Access::Surface3d) surf3Dwrite(unit, surface, byte, y, z);
        else if constexpr (Kind == Access::SurfaceLayered) surf2DLayeredwrite(unit, surface, byte, y, z);
        else surfCubemapwrite(unit, surface, byte, y, z);
    }
};

// Loads or stores a thread's pixels on one side, whose elements have `Size` bytes.
template <bool Stores, int Size> struct Mover {
    static constexpr unsigned MASK = ~0u >> (32 - 8 * Size);

    char* start;
    const Side& side;
    const Place& place;
    Pixels& pixels;

    // Moves `Count` neighbouring elements in one access. `element(i)` is the i-th of them.
    template <int Count, class Location, class Element> INLINE void move_run(Location location, Element element) const {
        using Type = typename Unit<Count * Size>::Type;
        unsigned words[4] = {};
        if constexpr (Stores) {
            EACH(i, Count) words[i * Size / 4] |= (element(i) & MASK) << (i * Size % 4 * 8);
            Type unit;
            join(words, unit);
            location.store(unit);
        } else {
            split(location.template load<Type>(), words);
            EACH(i, Count) element(i) = words[i * Size / 4] >> (i * Size % 4 * 8) & MASK;
        }
    }

    INLINE char* address(int pixel) const {
        return start + place.z * side.z_stride + place.y * side.y_stride + place.column(pixel) * side.x_stride;
    }

    INLINE void move_elements() const {
        EACH(pixel, PIXELS) EACH(channel, 4) {
            auto element = [&](int) -> unsigned& { return pixels.words[pixel][channel]; };
            if (place.has(pixel) && channel < (int)side.element_count)
                move_run<1>(InMemory{address(pixel) + channel * side.channel_stride}, element);
        }
    }

    INLINE void move_planes() const {
        EACH(channel, 4) {
            auto element = [&](int pixel) -> unsigned& { return pixels.words[pixel][channel]; };
            if (channel < (int)side.element_count)
                move_run<PIXELS>(InMemory{address(0) + channel * side.channel_stride}, element);
        }
    }

    template <class Location> INLINE void move_triples(Location run_at) const {
        EACH(run, 3) {
            auto element = [&](int i) -> unsigned& {
                int index = run * PIXELS + i;
                return pixels.words[index / 3][index % 3];
            };
            move_run<PIXELS>(run_at(run), element);
        }
    }

    INLINE void move_triples() const {
        using Run = typename Unit<PIXELS * Size>::Type;
#ifdef __CUDA_ARCH__
        // Each of these stores would fill only a third of the memory that it touches. So the threads
        // of a row, which are in one warp, first swap their runs.
        bool is_row_of_block_full = (blockIdx.x + 1) * blockDim.x * PIXELS <= place.width;
        if (Stores && is_row_of_block_full) {
            __shared__ Run runs[THREADS * 3];
            Run* row = runs + threadIdx.y * blockDim.x * 3;
            move_triples([&](int run) { return InMemory{(char*)(row + threadIdx.x * 3 + run)}; });
            __syncwarp();
            Run* first = (Run*)address(0) - threadIdx.x * 3;
            EACH(run, 3) first[run * blockDim.x + threadIdx.x] = row[run * blockDim.x + threadIdx.x];
            return;
        }
#endif
        move_triples([&](int run) { return InMemory{address(0) + run * sizeof(Run)}; });
    }

    template <Access Kind, int Channels> INLINE auto texel(int pixel) const {
        if constexpr (Kind == Access::Texels) {
            return InMemory{address(pixel)};
        } else {
            uint3 origin = side.origin;
            int x = origin.x + place.column(pixel), y = origin.y + place.y, z = origin.z + place.z;
            return OnSurface<Kind>{(cudaSurfaceObject_t)start, x * Channels * Size, y, z};
        }
    }

    template <Access Kind, int Channels> INLINE void move_texels() const {
        if constexpr (Channels * Size <= 4) {
            auto element = [&](int i) -> unsigned& { return pixels.words[i / Channels][i % Channels]; };
            if (place.are_neighbours) return move_run<PIXELS * Channels>(texel<Kind, Channels>(0), element);
        }
        EACH(pixel, PIXELS) {
            auto element = [&](int channel) -> unsigned& { return pixels.words[pixel][channel]; };
            if (place.has(pixel)) move_run<Channels>(texel<Kind, Channels>(pixel), element);
        }
    }

    template <Access Kind> INLINE void move_texels() const {
        if (side.element_count == 4) move_texels<Kind, 4>();
        else if (side.element_count == 2) move_texels<Kind, 2>();
        else move_texels<Kind, 1>();
    }

    // With `IsFlat`, the side is known to be a pixel buffer, or a 2D texture with or without layers.
    template <bool IsFlat> INLINE void move() const {
        Access access = side.access;
        if (access == Access::Surface2d) move_texels<Access::Surface2d>();
        else if (access == Access::Texels) move_texels<Access::Texels>();
        else if (access == Access::SurfaceLayered || IsFlat) move_texels<Access::SurfaceLayered>();
        else if (access == Access::Planes) move_planes();
        else if (access == Access::Triples) move_triples();
        else if (access == Access::Surface3d) move_texels<Access::Surface3d>();
        else if (access == Access::SurfaceCube) move_texels<Access::SurfaceCube>();
        else move_elements();
    }
};

template <bool Stores, bool IsFlat> INLINE void move(char* start, const Side& side, const Place& place, Pixels& pixels) {
    if (side.element_bytes == 1) Mover<Stores, 1>{start, side, place, pixels}.template move<IsFlat>();
    else if (side.element_bytes == 2) Mover<Stores, 2>{start, side, place, pixels}.template move<IsFlat>();
    else Mover<Stores, 4>{start, side, place, pixels}.template move<IsFlat>();
}

// ---- Numbers ----

// Replaces the first `count` channels of each pixel with `change(word, channel)`.
template <class Change> INLINE void change_words(Pixels& pixels, unsigned count, Change change) {
    EACH(channel, 4) {
        if (channel < (int)count) EACH(pixel, PIXELS) pixels.words[pixel][channel] = change(pixels.words[pixel][channel], channel);
    }
}

// A finite value becomes at most `largest` in size. Infinities and NaN stay.
INLINE float saturate_finite(float value, float largest) {
    bool is_too_large = fabsf(value) > largest && fabsf(value) < __uint_as_float(0x7f800000);
    return is_too_large ? copysignf(largest, value) : value;
}

// Drops the lowest `count` bits, and rounds to the nearest, or on a tie to the even.
INLINE unsigned round_off(unsigned bits, int count) {
    return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

// Adding 2^23 rounds a float to an integer in its lowest bits, four times as fast as a conversion does.
INLINE unsigned to_short_unsigned(float value, float largest) {
    return __float_as_uint(fminf(fmaxf(value, 0), largest) + 8388608);
}

INLINE float from_short_unsigned(unsigned bits) { return __uint_as_float(bits | __float_as_uint(8388608)) - 8388608; }

// From the largest finite bfloat on, cutting the bits off saturates, and keeps infinities and quiet NaNs.
INLINE unsigned to_bfloat(float value) {
    unsigned bits = __float_as_uint(value);
    return (fabsf(value) < __uint_as_float(0x7f7f0000) ? bits + 0x7fff + (bits >> 16 & 1) : bits) >> 16;
}

// The floats of R11F_G11F_B10F are halves with no sign and a shorter mantissa.
INLINE int small_mantissa_bits(int channel) { return channel == 2 ? 5 : 6; }

INLINE unsigned to_small_float(float value, int mantissa_bits) {
    unsigned infinity = 31u << mantissa_bits;
    if (value != value) return infinity | 1;
    if (value <= 0) return 0;
    if (value == __uint_as_float(0x7f800000)) return infinity;
    // This factor, 2^-112, gives a float the exponent that a half would have.
    float shifted = value * __uint_as_float(15u << 23);
    return min(round_off(__float_as_uint(shifted), 23 - mantissa_bits), infinity - 1);
}

INLINE int packed_shift(Encoding encoding, int channel) { return channel * (encoding == Encoding::Rgb10A2 ? 10 : 11); }

INLINE bool is_packed(Encoding encoding) { return encoding == Encoding::Rgb10A2 || encoding == Encoding::SmallFloats; }

template <class Number> INLINE void decode_with(const Side& side, Pixels& pixels, Number number) {
    change_words(pixels, side.channels, [&](unsigned bits, int channel) {
        return __float_as_uint(fmaf(number(bits, channel), side.scale[channel], side.bias[channel]));
    });
}

// Turns stored bits into scaled floats.
INLINE void decode(const Side& side, Pixels& pixels) {
    if (is_packed(side.encoding)) {
        EACH(pixel, PIXELS) {
            unsigned texel = pixels.words[pixel][0];
            EACH(channel, 4) pixels.words[pixel][channel] = texel >> min(packed_shift(side.encoding, channel), 31);
        }
    }
    int unused_bits = 32 - 8 * side.element_bytes;
    switch (side.encoding) {
    case Encoding::Unsigned:
        if (side.element_bytes < 4) return decode_with(side, pixels, [](unsigned bits, int) { return from_short_unsigned(bits); });
        return decode_with(side, pixels, [](unsigned bits, int) { return (float)bits; });
    case Encoding::Signed:
        return decode_with(side, pixels, [&](unsigned bits, int) { return (float)max((int)(bits << unused_bits) >> unused_bits, side.smallest); });
    case Encoding::Half: return decode_with(side, pixels, [](unsigned bits, int) { return __nv_half2float(bits); });
    case Encoding::BFloat: return decode_with(side, pixels, [](unsigned bits, int) { return __uint_as_float(bits << 16); });
    case Encoding::Float: return decode_with(side, pixels, [](unsigned bits, int) { return __uint_as_float(bits); });
    case Encoding::Rgb10A2: return decode_with(side, pixels, [](unsigned bits, int) { return (float)(bits & 1023); });
    case Encoding::SmallFloats:
        return decode_with(side, pixels, [](unsigned bits, int channel) { return __nv_half2float(bits << (10 - small_mantissa_bits(channel)) & 0x7fff); });
    }
}

template <class Bits> INLINE void encode_with(const Side& side, Pixels& pixels, Bits bits) {
    change_words(pixels, side.channels, [&](unsigned word, int channel) -> unsigned {
        return bits(fmaf(__uint_as_float(word), side.scale[channel], side.bias[channel]), channel);
    });
}

// Scales floats, and turns them into stored bits. CUDA's conversions saturate, and make NaN 0.
INLINE void encode(const Side& side, Pixels& pixels) {
    switch (side.encoding) {
    case Encoding::Unsigned:
        if (side.element_bytes < 4) encode_with(side, pixels, [&](float value, int) { return to_short_unsigned(value, side.largest); });
        else encode_with(side, pixels, [](float value, int) { return __float2uint_rn(value); });
        break;
    case Encoding::Signed:
        encode_with(side, pixels, [&](float value, int) { return min(max(__float2int_rn(value), side.smallest), (int)side.largest); });
        break;
    case Encoding::Half: encode_with(side, pixels, [](float value, int) { return __nv_float2half_rn(saturate_finite(value, 65504)); }); break;
    case Encoding::BFloat: encode_with(side, pixels, [](float value, int) { return to_bfloat(value); }); break;
    case Encoding::Float: encode_with(side, pixels, [](float value, int) { return __float_as_uint(value); }); break;
    case Encoding::Rgb10A2:
        encode_with(side, pixels, [](float value, int channel) { return min(__float2uint_rn(value), channel == 3 ? 3u : 1023u); });
        break;
    case Encoding::SmallFloats:
        encode_with(side, pixels, [](float value, int channel) { return to_small_float(value, small_mantissa_bits(channel)); });
        break;
    }
    if (is_packed(side.encoding)) {
        EACH(pixel, PIXELS) EACH(channel, 4) {
            unsigned* words = pixels.words[pixel];
            if (channel > 0 && channel < (int)side.channels) words[0] |= words[channel] << min(packed_shift(side.encoding, channel), 31);
        }
    }
}

// Between 32-bit integers of different signs, a top bit means a value that the other cannot hold.
INLINE void saturate_integers(const Side& from, const Side& to, Pixels& pixels) {
    if (from.encoding == to.encoding) return;
    unsigned nearest = from.encoding == Encoding::Signed ? 0 : to.largest;
    change_words(pixels, from.channels, [&](unsigned bits, int) { return bits >> 31 ? nearest : bits; });
}

template <class Function> INLINE void apply(unsigned channels, Pixels& pixels, Function curve) {
    change_words(pixels, channels, [&](unsigned word, int) { return __float_as_uint(curve(__uint_as_float(word))); });
}

INLINE void apply_curve(const Job& job, unsigned channels, Pixels& pixels) {
    switch (job.curve) {
    case Curve::None: return;
    case Curve::EncodeSrgb:
        return apply(channels, pixels, [](float light) { return light <= 0.0031308f ? light * 12.92f : 1.055f * __powf(light, 1 / 2.4f) - 0.055f; });
    case Curve::DecodeSrgb:
        return apply(channels, pixels, [](float code) { return code <= 0.04045f ? code * (1 / 12.92f) : __powf((code + 0.055f) * (1 / 1.055f), 2.4f); });
    // In this form no digits cancel near the far plane, which may lie at infinity.
    case Curve::ToDistance:
        return apply(channels, pixels, [&](float depth) { return 1 / ((1 - depth) * job.inverse_near + depth * job.inverse_far); });
    case Curve::ToDepth:
        return apply(channels, pixels, [&](float distance) {
            float inverse = distance < 0 ? __uint_as_float(0x7f800000) : 1 / distance;
            return __saturatef((job.inverse_near - inverse) / (job.inverse_near - job.inverse_far));
        });
    }
}

// Fills in the channels that the source lacks, and puts all in the destination's order.
INLINE void arrange(const Job& job, unsigned from_channels, unsigned to_channels, Pixels& pixels) {
    EACH(pixel, PIXELS) {
        unsigned* words = pixels.words[pixel];
        if (from_channels < to_channels) {
            if (from_channels == 1) words[1] = words[2] = words[0];
            if (from_channels == 2) words[2] = 0;
            words[3] = job.opaque;
        }
        if (job.swaps_red_and_blue) {
            unsigned red = words[0];
            words[0] = words[2], words[2] = red;
        }
    }
}

// `source` and `destination` are each an address, or a surface if their side says so.
template <bool IsSourceFlat, bool IsDestinationFlat>
INLINE void convert_pixels(char* source, char* destination, const Side& from, const Side& to, const Job& job) {
    unsigned first_in_block = job.takes_neighbours ? threadIdx.x * PIXELS : threadIdx.x;
    unsigned x = blockIdx.x * blockDim.x * PIXELS + first_in_block;
    unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= job.size.x || y >= job.size.y) return;
    Place place{x, y, blockIdx.z, job.size.x, job.takes_neighbours != 0};

    Pixels pixels = {};
    move<false, IsSourceFlat>(source, from, place, pixels);
    if (job.is_exact) {
        saturate_integers(from, to, pixels);
    } else {
        decode(from, pixels);
        apply_curve(job, min(from.channels, job.curved_channels), pixels);
    }
    arrange(job, from.channels, to.channels, pixels);
    if (!job.is_exact) encode(to, pixels);
    move<true, IsDestinationFlat>(destination, to, place, pixels);
}

// ---- Kernels ----

#define PARAMETERS char *source, char *destination, Side from, Side to, Job job

extern "C" __global__ void convert(PARAMETERS) { convert_pixels<false, false>(source, destination, from, to, job); }

INLINE void fix(Side& side, Encoding encoding, unsigned element_bytes, unsigned channels) {
    side.encoding = encoding;
    side.element_bytes = element_bytes;
    side.element_count = side.channels = channels;
    side.largest = ~0u >> (32 - 8 * element_bytes);
}

// Overwrites the choices with the values that they have anyway, so that the compiler knows them.
// `Kernel::choose` in convert/kernels.rs says which jobs come here.
template <bool Reads, Encoding TensorEncoding, int ElementBytes, Access TensorAccess> INLINE void convert_fixed(PARAMETERS) {
    Side& picture = Reads ? from : to;
    Side& tensor = Reads ? to : from;
    fix(picture, Encoding::Unsigned, 1, 4);
    fix(tensor, TensorEncoding, ElementBytes, TensorAccess == Access::Texels ? 4 : 3);
    tensor.access = TensorAccess;
    job.takes_neighbours = TensorAccess == Access::Planes || TensorAccess == Access::Triples;
    job.curve = Curve::None;
    if (ElementBytes == 1 && job.is_exact) {
        job.is_exact = true;
        convert_pixels<Reads, !Reads>(source, destination, from, to, job);
    } else {
        job.is_exact = false;
        convert_pixels<Reads, !Reads>(source, destination, from, to, job);
    }
}

#define FIXED(reads, encoding, bytes, access) convert_fixed<reads, Encoding::encoding, bytes, Access::access>(source, destination, from, to, job)

extern "C" __global__ void read_u8_planes(PARAMETERS) { FIXED(true, Unsigned, 1, Planes); }
extern "C" __global__ void read_u8_triples(PARAMETERS) { FIXED(true, Unsigned, 1, Triples); }
extern "C" __global__ void read_u8_texels(PARAMETERS) { FIXED(true, Unsigned, 1, Texels); }
extern "C" __global__ void read_u8_elements(PARAMETERS) { FIXED(true, Unsigned, 1, Elements); }
extern "C" __global__ void read_u16_planes(PARAMETERS) { FIXED(true, Unsigned, 2, Planes); }
extern "C" __global__ void read_u16_triples(PARAMETERS) { FIXED(true, Unsigned, 2, Triples); }
extern "C" __global__ void read_u16_texels(PARAMETERS) { FIXED(true, Unsigned, 2, Texels); }
extern "C" __global__ void read_u16_elements(PARAMETERS) { FIXED(true, Unsigned, 2, Elements); }
extern "C" __global__ void read_f16_planes(PARAMETERS) { FIXED(true, Half, 2, Planes); }
extern "C" __global__ void read_f16_triples(PARAMETERS) { FIXED(true, Half, 2, Triples); }
extern "C" __global__ void read_f16_texels(PARAMETERS) { FIXED(true, Half, 2, Texels); }
extern "C" __global__ void read_f16_elements(PARAMETERS) { FIXED(true, Half, 2, Elements); }
extern "C" __global__ void read_bf16_planes(PARAMETERS) { FIXED(true, BFloat, 2, Planes); }
extern "C" __global__ void read_bf16_triples(PARAMETERS) { FIXED(true, BFloat, 2, Triples); }
extern "C" __global__ void read_bf16_texels(PARAMETERS) { FIXED(true, BFloat, 2, Texels); }
extern "C" __global__ void read_bf16_elements(PARAMETERS) { FIXED(true, BFloat, 2, Elements); }
extern "C" __global__ void read_f32_planes(PARAMETERS) { FIXED(true, Float, 4, Planes); }
extern "C" __global__ void read_f32_triples(PARAMETERS) { FIXED(true, Float, 4, Triples); }
extern "C" __global__ void read_f32_texels(PARAMETERS) { FIXED(true, Float, 4, Texels); }
extern "C" __global__ void read_f32_elements(PARAMETERS) { FIXED(true, Float, 4, Elements); }
extern "C" __global__ void write_u8_planes(PARAMETERS) { FIXED(false, Unsigned, 1, Planes); }
extern "C" __global__ void write_u8_triples(PARAMETERS) { FIXED(false, Unsigned, 1, Triples); }
extern "C" __global__ void write_u8_texels(PARAMETERS) { FIXED(false, Unsigned, 1, Texels); }
extern "C" __global__ void write_u8_elements(PARAMETERS) { FIXED(false, Unsigned, 1, Elements); }
extern "C" __global__ void write_u16_planes(PARAMETERS) { FIXED(false, Unsigned, 2, Planes); }
extern "C" __global__ void write_u16_triples(PARAMETERS) { FIXED(false, Unsigned, 2, Triples); }
extern "C" __global__ void write_u16_texels(PARAMETERS) { FIXED(false, Unsigned, 2, Texels); }
extern "C" __global__ void write_u16_elements(PARAMETERS) { FIXED(false, Unsigned, 2, Elements); }
extern "C" __global__ void write_f16_planes(PARAMETERS) { FIXED(false, Half, 2, Planes); }
extern "C" __global__ void write_f16_triples(PARAMETERS) { FIXED(false, Half, 2, Triples); }
extern "C" __global__ void write_f16_texels(PARAMETERS) { FIXED(false, Half, 2, Texels); }
extern "C" __global__ void write_f16_elements(PARAMETERS) { FIXED(false, Half, 2, Elements); }
extern "C" __global__ void write_bf16_planes(PARAMETERS) { FIXED(false, BFloat, 2, Planes); }
extern "C" __global__ void write_bf16_triples(PARAMETERS) { FIXED(false, BFloat, 2, Triples); }
extern "C" __global__ void write_bf16_texels(PARAMETERS) { FIXED(false, BFloat, 2, Texels); }
extern "C" __global__ void write_bf16_elements(PARAMETERS) { FIXED(false, BFloat, 2, Elements); }
extern "C" __global__ void write_f32_planes(PARAMETERS) { FIXED(false, Float, 4, Planes); }
extern "C" __global__ void write_f32_triples(PARAMETERS) { FIXED(false, Float, 4, Triples); }
extern "C" __global__ void write_f32_texels(PARAMETERS) { FIXED(false, Float, 4, Texels); }
extern "C" __global__ void write_f32_elements(PARAMETERS) { FIXED(false, Float, 4, Elements); }

#undef FIXED
#undef PARAMETERS
#undef INLINE
#undef EACH
