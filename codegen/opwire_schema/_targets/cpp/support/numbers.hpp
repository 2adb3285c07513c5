//@ Fixed
/// An integer `T`, whose unsigned twin is `U`. Compilers make each fold one load or store.
template <class T, class U, bool IsBig>
struct Fixed {
    using Value = T;

    bool get(Reader& r, T& value) const {
        const std::uint8_t* at = nullptr;
        return r.take(sizeof(T), at) && (value = T(load(at, Indices())), true);
    }

    bool put(Writer& w, T value) const {
        return store(w.extend(sizeof(T)), U(value), Indices()), true;
    }

  private:
    using Indices = std::make_index_sequence<sizeof(T)>;

    static constexpr std::size_t shift(std::size_t byte) {
        return 8 * (IsBig ? sizeof(T) - 1 - byte : byte);
    }

    template <std::size_t... Index>
    static U load(const std::uint8_t* at, std::index_sequence<Index...>) {
        return U(((U(at[Index]) << shift(Index)) | ...));
    }

    template <std::size_t... Index>
    static void store(std::uint8_t* at, U bits, std::index_sequence<Index...>) {
        ((at[Index] = std::uint8_t(bits >> shift(Index))), ...);
    }
};

//@ Fixed framed
template <class T, class U, bool IsBig>
inline constexpr std::size_t usual_size<Fixed<T, U, IsBig>> = sizeof(T);

//@ U8
inline constexpr Fixed<std::uint8_t, std::uint8_t, false> U8{};
//@ U16
inline constexpr Fixed<std::uint16_t, std::uint16_t, false> U16{};
//@ U16Be
inline constexpr Fixed<std::uint16_t, std::uint16_t, true> U16Be{};
//@ U32
inline constexpr Fixed<std::uint32_t, std::uint32_t, false> U32{};
//@ U32Be
inline constexpr Fixed<std::uint32_t, std::uint32_t, true> U32Be{};
//@ U64
inline constexpr Fixed<std::uint64_t, std::uint64_t, false> U64{};
//@ U64Be
inline constexpr Fixed<std::uint64_t, std::uint64_t, true> U64Be{};
//@ U128
inline constexpr Fixed<uint128_t, uint128_t, false> U128{};
//@ U128Be
inline constexpr Fixed<uint128_t, uint128_t, true> U128Be{};
//@ I8
inline constexpr Fixed<std::int8_t, std::uint8_t, false> I8{};
//@ I16
inline constexpr Fixed<std::int16_t, std::uint16_t, false> I16{};
//@ I16Be
inline constexpr Fixed<std::int16_t, std::uint16_t, true> I16Be{};
//@ I32
inline constexpr Fixed<std::int32_t, std::uint32_t, false> I32{};
//@ I32Be
inline constexpr Fixed<std::int32_t, std::uint32_t, true> I32Be{};
//@ I64
inline constexpr Fixed<std::int64_t, std::uint64_t, false> I64{};
//@ I64Be
inline constexpr Fixed<std::int64_t, std::uint64_t, true> I64Be{};
//@ I128
inline constexpr Fixed<int128_t, uint128_t, false> I128{};
//@ I128Be
inline constexpr Fixed<int128_t, uint128_t, true> I128Be{};
//@

//@ same_bits
template <class To, class From>
To same_bits(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

//@ Floating
template <class T, class U, bool IsBig>
struct Floating {
    bool read(Reader& r, T& value) const {
        U bits = 0;
        return Fixed<U, U, IsBig>().get(r, bits) && (value = same_bits<T>(bits), true);
    }

    bool write(Writer& w, T value) const { return Fixed<U, U, IsBig>().put(w, same_bits<U>(value)); }
};

//@ ShortFloat
/// A float of 16 bits, with so many of them after the point. It is held as a `float`, and rounded
/// to the nearest even when written.
template <int Fraction, bool IsBig>
struct ShortFloat {
    bool read(Reader& r, float& value) const {
        std::uint16_t bits = 0;
        if (!Stored().get(r, bits)) return false;
        const int exponent = (bits & infinity) >> Fraction, fraction = bits & (one - 1);
        std::uint32_t size = 0x7F800000 | std::uint32_t(fraction) << spare;
        if ((bits & infinity) != infinity)
            size = same_bits<std::uint32_t>(std::ldexp(float(exponent ? one + fraction : fraction),
                                                       (exponent ? exponent : 1) - bias - Fraction));
        return value = same_bits<float>(std::uint32_t(bits & 0x8000) << 16 | size), true;
    }

    bool write(Writer& w, float value) const {
        const int fraction = int(same_bits<std::uint32_t>(value) >> spare) & (one - 1);
        int bits = infinity | (std::isnan(value) && !fraction ? one / 2 : fraction);
        if (std::isfinite(value)) {
            const int exponent = value != 0 && std::ilogb(value) > 1 - bias ? std::ilogb(value) : 1 - bias;
            const float steps = std::nearbyint(std::ldexp(std::fabs(value), Fraction - exponent));
            bits = ((exponent + bias - 1) << Fraction) + int(steps);
            if (bits >= infinity) return w.reject("it is out of range for a float of 16 bits");
        }
        return Stored().put(w, std::uint16_t(bits | (std::signbit(value) ? 0x8000 : 0)));
    }

  private:
    using Stored = Fixed<std::uint16_t, std::uint16_t, IsBig>;
    static constexpr int one = 1 << Fraction, infinity = 0x8000 - one, spare = 23 - Fraction,
                         bias = (1 << (14 - Fraction)) - 1;
};

//@ F32
inline constexpr Floating<float, std::uint32_t, false> F32{};
//@ F64
inline constexpr Floating<double, std::uint64_t, false> F64{};
//@ F16
inline constexpr ShortFloat<10, false> F16{};
//@ Bf16
inline constexpr ShortFloat<7, false> Bf16{};
//@ F32Be
inline constexpr Floating<float, std::uint32_t, true> F32Be{};
//@ F64Be
inline constexpr Floating<double, std::uint64_t, true> F64Be{};
//@ F16Be
inline constexpr ShortFloat<10, true> F16Be{};
//@ Bf16Be
inline constexpr ShortFloat<7, true> Bf16Be{};
//@

//@ read_flag
template <class Number>
bool read_flag(Reader& r, const Number& number, const char* kind, bool& value) {
    const std::size_t start = r.start_of(number);
    typename Number::Value flag{};
    if (!number.get(r, flag)) return false;
    return value = flag != 0, flag <= 1 || r.lenient || r.refuse(kind, start, "it is neither 0 nor 1");
}

//@ Boolean
template <class Number>
struct Boolean {
    Number number;

    bool read(Reader& r, bool& value) const { return read_flag(r, number, "invalid_bool", value); }
    bool write(Writer& w, bool value) const { return number.put(w, value); }
    //@ Boolean measure|measured
    Int measure(const Stream&, bool value) const { return value; }
    //@ Boolean
};

template <class Number>
Boolean(Number) -> Boolean<Number>;

//@ Bits
/// An unsigned bit field of the present word.
struct Bits {
    using Value = uwide;
    unsigned shift, width;

    uwide mask() const { return ~uwide(0) >> (8 * sizeof(uwide) - width); }
    bool get(Reader& r, uwide& value) const { return value = r.word >> shift & mask(), true; }

    bool put(Writer& w, uwide value) const {
        return w.word |= value << shift, value <= mask() || w.out_of_range();
    }
};

template <>
inline constexpr bool is_bit_field<Bits> = true;

//@ SignedBits
struct SignedBits {
    using Value = wide;
    unsigned shift, width;

    bool get(Reader& r, wide& value) const {
        const uwide sign = uwide(1) << (width - 1);
        return value = wide(((r.word >> shift & Bits{shift, width}.mask()) ^ sign) - sign), true;
    }

    bool put(Writer& w, wide value) const {
        return Bits{shift, width}.put(w, uwide(value) & Bits{shift, width}.mask()) &&
               (value >> (width - 1) == 0 || value >> (width - 1) == -1 || w.out_of_range());
    }
};

template <>
inline constexpr bool is_bit_field<SignedBits> = true;

//@ Peek
/// A tag among the bits of a word, which its variant then reads or writes as a whole.
template <class Word, class Number>
struct Peek {
    using Value = typename Number::Value;
    Word word;
    Number number;

    bool get(Reader& r, Value& value) const {
        const std::uint8_t* at = r.at;
        r.word_start = r.offset();
        return r.read(word, r.word) && (r.at = at, number.get(r, value));
    }

    bool put(Writer&, Value) const { return true; }
};

template <class Word, class Number>
Peek(Word, Number) -> Peek<Word, Number>;

//@ Scaled
/// An integer from `least` to `most`, which is stored as `value / unit + term`.
template <class Number>
struct Scaled {
    using Value = wide;
    Number stored;
    wide unit, term, least, most;

    bool get(Reader& r, wide& value) const {
        const std::size_t start = r.start_of(stored);
        if (!r.read(stored, value)) return false;
        if (value >= least / unit + term && value <= most / unit + term)
            return value = (value - term) * unit, true;
        return r.refuse("out_of_range", start, "it is out of range");
    }

    bool put(Writer& w, wide value) const {
        if (value < least || value > most) return w.out_of_range();
        if (value % unit) return w.reject("it, or its size, is no multiple of its unit");
        return w.write(stored, value / unit + term);
    }
};

template <class Number>
Scaled(Number, wide, wide, wide, wide) -> Scaled<Number>;
template <class Number>
inline constexpr bool is_bit_field<Scaled<Number>> = is_bit_field<Number>;
template <class Number>
inline constexpr std::size_t usual_size<Scaled<Number>> = usual_size<Number>;

//@ Zigzag
/// A signed integer that is stored in the order 0, -1, 1, -2.
template <class Number>
struct Zigzag {
    using Value = std::int64_t;
    Number stored;

    bool get(Reader& r, Value& value) const {
        std::uint64_t number = 0;
        return r.read(stored, number) && (value = Value((number >> 1) ^ (0 - (number & 1))), true);
    }

    bool put(Writer& w, Value value) const {
        return w.write(stored, std::uint64_t(value) << 1 ^ (value < 0 ? ~std::uint64_t(0) : 0));
    }
};

template <class Number>
Zigzag(Number) -> Zigzag<Number>;
template <class Number>
inline constexpr bool is_bit_field<Zigzag<Number>> = is_bit_field<Number>;
