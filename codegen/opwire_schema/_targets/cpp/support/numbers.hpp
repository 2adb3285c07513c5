// A codec has `read(Reader&, T&)` and `write(Writer&, const T&)`. These are the numbers'.

template <class T>
inline constexpr bool is_signed = std::numeric_limits<T>::is_signed;

template <class To, class From>
To same_bits(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

/// What lets an integer store a length. `U` is its unsigned twin.
template <class Codec, class T, class U>
struct Integer {
    using Value = T;
    static constexpr bool is_stored = true;
    static constexpr U most = U(~U(0)) >> is_signed<T>;
    static constexpr std::size_t longest = sizeof(U) > sizeof(std::size_t) ? SIZE_MAX
                                                                           : std::size_t(most);

    std::size_t read_count(Reader& r) const {
        const std::size_t start = r.offset();
        T count;
        Codec().read(r, count);
        if (U(count) > most) refuse("invalid_length", start, "the length is negative");
        return std::size_t(std::min(U(count), U(longest)));
    }

    void write_count(Writer& w, std::size_t count) const {
        if (count > longest) reject("its length is more than its type can hold");
        Codec().write(w, T(count));
    }
};

/// Compilers make each of these loops one load or store.
template <class T, class U, bool IsBig>
struct Fixed : Integer<Fixed<T, U, IsBig>, T, U> {
    void read(Reader& r, T& value) const { value = T(load(r.take(sizeof(T)), Bytes())); }
    void write(Writer& w, T value) const { store(w.extend(sizeof(T)), U(value), Bytes()); }

  private:
    using Bytes = std::make_index_sequence<sizeof(T)>;

    static constexpr std::size_t shift(std::size_t byte) {
        return 8 * (IsBig ? sizeof(T) - 1 - byte : byte);
    }

    template <std::size_t... Byte>
    static U load(const std::uint8_t* at, std::index_sequence<Byte...>) {
        return U(((U(at[Byte]) << shift(Byte)) | ...));
    }

    template <std::size_t... Byte>
    static void store(std::uint8_t* at, U bits, std::index_sequence<Byte...>) {
        ((at[Byte] = std::uint8_t(bits >> shift(Byte))), ...);
    }
};

/// LEB128: signed where `T` is, unless it is zigzag.
template <class T, class U, bool IsZigzag = false>
struct Varint : Integer<Varint<T, U, IsZigzag>, T, U> {
    void read(Reader& r, T& value) const {
        const std::size_t start = r.offset();
        U sum = 0;
        unsigned byte = 0, before, shift = 0;
        do {
            if (!r.left()) refuse("truncated", start, "the data ends inside a varint");
            before = std::exchange(byte, *r.take(1));
            sum |= U(byte & 0x7F) << shift;
            shift += 7;
        } while (byte & 0x80 && shift < width);
        const bool is_negative = has_sign && byte & 0x40;
        // The bits of the last byte that lie beyond the value must all equal its sign.
        const unsigned spare = shift < width ? 0 : (0xFFu << (width + 7 - shift - has_sign)) & 0xFF;
        if ((byte & spare) != (is_negative ? spare & 0x7F : 0))
            refuse("invalid_varint", start, "the varint is too large for its type");
        if (shift > 7 && byte == (has_sign && before & 0x40 ? 0x7Fu : 0) && !r.overlong)
            refuse("overlong_varint", start, "the varint has more bytes than it needs");
        if (is_negative && shift < width) sum |= ~U(0) << shift;
        value = T(IsZigzag ? (sum >> 1) ^ (U(0) - (sum & 1)) : sum);
    }

    void write(Writer& w, T value) const {
        const U sign = is_signed<T> ? U(0) - (U(value) >> (width - 1)) : 0,
                flip = has_sign ? sign : 0;
        U bits = (IsZigzag ? (U(value) << 1) ^ sign : U(value)) ^ flip;
        for (; bits >> (7 - has_sign); bits >>= 7)
            *w.extend(1) = std::uint8_t((bits ^ flip) | 0x80);
        *w.extend(1) = std::uint8_t((bits ^ flip) & 0x7F);
    }

  private:
    static constexpr unsigned width = 8 * sizeof(T);
    static constexpr bool has_sign = is_signed<T> && !IsZigzag;
};

template <class T, class U, bool IsBig>
struct Float {
    void read(Reader& r, T& value) const {
        U bits;
        Fixed<U, U, IsBig>().read(r, bits);
        value = same_bits<T>(bits);
    }

    void write(Writer& w, T value) const { Fixed<U, U, IsBig>().write(w, same_bits<U>(value)); }
};

/// A float of 16 bits, with so many of them after the point. It is held as a `float`, and rounded
/// to the nearest even when written.
template <int Fraction, bool IsBig>
struct ShortFloat {
    void read(Reader& r, float& value) const {
        std::uint16_t bits;
        Stored().read(r, bits);
        const int exponent = (bits & infinity) >> Fraction, fraction = bits & (one - 1);
        if ((bits & infinity) == infinity)
            value = fraction ? std::numeric_limits<float>::quiet_NaN()
                             : std::numeric_limits<float>::infinity();
        else
            value = std::ldexp(float(exponent ? one + fraction : fraction),
                               std::max(exponent, 1) - bias - Fraction);
        value = std::copysign(value, bits & 0x8000 ? -1.0f : 1.0f);
    }

    void write(Writer& w, float value) const {
        int bits = std::isnan(value) ? infinity + one / 2 : infinity;
        if (std::isfinite(value)) {
            const int exponent = value != 0 ? std::max(std::ilogb(value), 1 - bias) : 1 - bias;
            const float steps = std::nearbyint(std::ldexp(std::fabs(value), Fraction - exponent));
            bits = ((exponent + bias - 1) << Fraction) + int(steps);
            if (bits >= infinity) reject("it is out of range for a float of 16 bits");
        }
        Stored().write(w, std::uint16_t(bits | (std::signbit(value) ? 0x8000 : 0)));
    }

  private:
    using Stored = Fixed<std::uint16_t, std::uint16_t, IsBig>;
    static constexpr int one = 1 << Fraction, infinity = 0x8000 - one,
                         bias = (1 << (14 - Fraction)) - 1;
};

inline constexpr Fixed<std::uint8_t, std::uint8_t, false> U8{};
inline constexpr Fixed<std::int8_t, std::uint8_t, false> I8{};
inline constexpr Fixed<std::uint16_t, std::uint16_t, false> U16{};
inline constexpr Fixed<std::uint16_t, std::uint16_t, true> U16Be{};
inline constexpr Fixed<std::int16_t, std::uint16_t, false> I16{};
inline constexpr Fixed<std::int16_t, std::uint16_t, true> I16Be{};
inline constexpr Fixed<std::uint32_t, std::uint32_t, false> U32{};
inline constexpr Fixed<std::uint32_t, std::uint32_t, true> U32Be{};
inline constexpr Fixed<std::int32_t, std::uint32_t, false> I32{};
inline constexpr Fixed<std::int32_t, std::uint32_t, true> I32Be{};
inline constexpr Fixed<std::uint64_t, std::uint64_t, false> U64{};
inline constexpr Fixed<std::uint64_t, std::uint64_t, true> U64Be{};
inline constexpr Fixed<std::int64_t, std::uint64_t, false> I64{};
inline constexpr Fixed<std::int64_t, std::uint64_t, true> I64Be{};
#ifdef __SIZEOF_INT128__
inline constexpr Fixed<uint128_t, uint128_t, false> U128{};
inline constexpr Fixed<uint128_t, uint128_t, true> U128Be{};
inline constexpr Fixed<int128_t, uint128_t, false> I128{};
inline constexpr Fixed<int128_t, uint128_t, true> I128Be{};
#endif
inline constexpr Varint<std::uint32_t, std::uint32_t> VarU32{};
inline constexpr Varint<std::int32_t, std::uint32_t> VarI32{};
inline constexpr Varint<std::int32_t, std::uint32_t, true> Zigzag32{};
inline constexpr Varint<std::uint64_t, std::uint64_t> VarU64{};
inline constexpr Varint<std::int64_t, std::uint64_t> VarI64{};
inline constexpr Varint<std::int64_t, std::uint64_t, true> Zigzag64{};
inline constexpr ShortFloat<10, false> F16{};
inline constexpr ShortFloat<10, true> F16Be{};
inline constexpr ShortFloat<7, false> Bf16{};
inline constexpr ShortFloat<7, true> Bf16Be{};
inline constexpr Float<float, std::uint32_t, false> F32{};
inline constexpr Float<float, std::uint32_t, true> F32Be{};
inline constexpr Float<double, std::uint64_t, false> F64{};
inline constexpr Float<double, std::uint64_t, true> F64Be{};

template <class Word, class T>
void get_bits(Word word, int shift, int width, T& value) {
    const Word top = Word(Word(1) << (width - 1)), bits = Word((word >> shift) & (top | (top - 1)));
    value = is_signed<T> && bits >= top ? T(-1 - T(~bits & (top - 1))) : T(bits);
}

template <class Word, class T>
void put_bits(Word& word, int shift, int width, T value, const char* name) {
    const Word top = Word(Word(1) << (width - 1));
    word = Word(word | (Word(value) & (top | (top - 1))) << shift);
    T stored;
    get_bits(word, shift, width, stored);
    if (stored != value) within(name, [] { reject("it is out of range for its bits"); });
}
