//@ Int
/// The result of an expression, or the kind of its fault, which is raised where it is used.
///
/// As a codec it takes no bytes: it reads as itself, and a writer must agree with it.
struct Int {
    using Value = wide;
    wide value;
    const char* fault;

    constexpr Int(wide number = 0, const char* kind = nullptr) : value(number), fault(kind) {}

    static constexpr Int of(wide number) { return number; }

    template <class T>
    static Int from(T number) {
        Int found;
        return convert(number, found.value) ? found : Int(0, "overflow");
    }

    template <class R>
    bool get(R& r, wide& number) const {
        return number = value, !fault || r.refuse(fault, r.offset(), "its expression fails");
    }

    template <class W>
    bool is_sound(W& w) const {
        return !fault || w.reject("its expression overflows, or divides by zero");
    }

    template <class W>
    bool put(W& w, wide number) const {
        if (!is_sound(w)) return false;
        return number == value || w.reject("its length, size or tag is not the one that it must be");
    }

    //@ Int apply
    static_assert(sizeof(wide) == 16, "expressions need the __int128 of GCC or Clang");

    /// Applies an operation, which sets its first operand, and returns false on overflow.
    template <class Operation>
    Int apply(Int other, Operation operation) const {
        Int found = fault || !other.fault ? *this : other;
        return found.fault || operation(found.value, other.value) ? found : Int(0, "overflow");
    }

    //@ Int plus
    Int plus(Int other) const {
        return apply(other, [](wide& a, wide b) { return !__builtin_add_overflow(a, b, &a); });
    }

    //@ Int minus
    Int minus(Int other) const {
        return apply(other, [](wide& a, wide b) { return !__builtin_sub_overflow(a, b, &a); });
    }

    //@ Int times
    Int times(Int other) const {
        return apply(other, [](wide& a, wide b) { return !__builtin_mul_overflow(a, b, &a); });
    }

    //@ Int shifted_left
    Int shifted_left(Int other) const {
        return apply(other, [](wide& a, wide b) {
            const wide before = a;
            if (b < 0 || b > 127) return false;
            return a = wide(uwide(a) << b), a >> b == before;
        });
    }

    //@ Int shifted_right
    Int shifted_right(Int other) const {
        return apply(other, [](wide& a, wide b) { return b >= 0 && b <= 127 && (a >>= b, true); });
    }

    //@ Int bit_and
    Int bit_and(Int other) const {
        return apply(other, [](wide& a, wide b) { return a &= b, true; });
    }

    //@ Int bit_or
    Int bit_or(Int other) const {
        return apply(other, [](wide& a, wide b) { return a |= b, true; });
    }

    //@ Int equals
    Int equals(Int other) const {
        return apply(other, [](wide& a, wide b) { return a = a == b, true; });
    }

    //@ Int differs
    Int differs(Int other) const {
        return apply(other, [](wide& a, wide b) { return a = a != b, true; });
    }

    //@ Int below
    Int below(Int other) const {
        return apply(other, [](wide& a, wide b) { return a = a < b, true; });
    }

    //@ Int at_most
    Int at_most(Int other) const {
        return apply(other, [](wide& a, wide b) { return a = a <= b, true; });
    }

    //@ Int above
    Int above(Int other) const {
        return apply(other, [](wide& a, wide b) { return a = a > b, true; });
    }

    //@ Int at_least
    Int at_least(Int other) const {
        return apply(other, [](wide& a, wide b) { return a = a >= b, true; });
    }

    //@ Int over|modulo
    Int divisor() const { return otherwise(Int(0, "division_by_zero")); }

    /// Rounds down, as Python does.
    Int over(Int other) const {
        return apply(other.divisor(), [](wide& a, wide b) {
            if (b == -1) return !__builtin_mul_overflow(a, b, &a);
            return a = a / b - (a % b != 0 && (a ^ b) < 0), true;
        });
    }

    /// Has the sign of the divisor, as in Python.
    Int modulo(Int other) const {
        return apply(other.divisor(), [](wide& a, wide b) {
            const wide rest = b == -1 ? 0 : a % b;
            return a = rest != 0 && (a ^ b) < 0 ? rest + b : rest, true;
        });
    }

    //@ Int absolute
    Int absolute() const { return value < 0 ? times(-1) : *this; }

    //@ Int and_also
    Int and_also(Int other) const { return fault || value == 0 ? *this : other; }

    //@ Int otherwise
    Int otherwise(Int other) const { return fault || value != 0 ? *this : other; }
    //@ Int
};

template <>
inline constexpr bool is_computed<Int> = true;
template <>
inline constexpr std::size_t usual_size<Int> = 0;

//@ crc32
/// Continues zlib's CRC-32 over more bytes.
inline std::uint32_t continue_crc(std::uint32_t crc, const std::uint8_t* at, std::size_t size) {
    static constexpr auto table = [] {
        std::array<std::uint32_t, 256> entries{};
        for (std::uint32_t byte = 0; byte < 256; byte++) {
            std::uint32_t& entry = entries[byte] = byte;
            for (int bit = 0; bit < 8; bit++) entry = (entry >> 1) ^ ((entry & 1) * 0xEDB88320);
        }
        return entries;
    }();
    for (crc = ~crc; size; size--) crc = table[(crc ^ *at++) & 0xFF] ^ (crc >> 8);
    return ~crc;
}
