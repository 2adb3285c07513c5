//@ spare_bytes
inline bool spare_bytes(Reader& r, std::size_t start) {
    return r.overlong || r.refuse("overlong_varint", start, "it has more bytes than it needs");
}

//@ Groups
/// A varint of so many `bits`, in groups of seven. The top bit of its last byte is `stop`.
template <class T, bool IsHighestFirst>
struct Groups {
    using Value = T;
    unsigned bits, stop;

    bool get(Reader& r, T& value) const {
        const std::size_t start = r.offset();
        const std::uint8_t* at = r.at;
        unsigned size = 0;
        do {
            if (7 * size >= bits) return r.refuse("invalid_varint", start, "the varint is too long");
            if (size == r.left()) return r.refuse("truncated", start, "the data ends inside it");
        } while (unsigned(at[size++] >> 7) != stop);
        r.at += size;
        // The highest group holds the sign, and any bits that are beyond the range.
        const int top = (at[index(size - 1, size)] & 0x7F), sign = std::is_signed_v<T> ? top & 0x40 : 0;
        const int high = top - 2 * sign;
        if (7 * (size - 1) + needs(T(high)) > bits)
            return r.refuse("invalid_varint", start, "the varint is out of range");
        std::uint64_t sum = std::uint64_t(high);
        for (unsigned group = size - 1; group--;) sum = sum << 7 | (at[index(group, size)] & 0x7F);
        value = T(sum);
        return size == 1 || needs(value) > 7 * (size - 1) || spare_bytes(r, start);
    }

    bool put(Writer& w, T value) const {
        const unsigned needed = needs(value), size = needed ? (needed + 6) / 7 : 1;
        if (needed > bits) return w.out_of_range();
        std::uint8_t* at = w.extend(size);
        for (unsigned group = 0; group < size; group++)
            at[index(group, size)] = std::uint8_t((value >> 7 * group & 0x7F) | (stop ? 0 : 0x80));
        return at[size - 1] ^= 0x80, true;
    }

  private:
    static unsigned index(unsigned group, unsigned size) {
        return IsHighestFirst ? size - 1 - group : group;
    }

    /// The bits that a value needs, with any sign.
    static unsigned needs(T value) {
        unsigned count = std::is_signed_v<T>;
        for (T rest = is_negative(value) ? ~value : value; rest; rest >>= 1) count++;
        return count;
    }
};

//@ VarU
using VarU = Groups<std::uint64_t, false>;
//@ VarI
using VarI = Groups<std::int64_t, false>;
//@ Vlq
using Vlq = Groups<std::uint64_t, true>;
//@

//@ Prefix
/// A varint whose first byte's trailing zeros count the bytes that follow.
struct Prefix {
    using Value = std::uint64_t;

    static unsigned size_of(Value value) {
        unsigned size = 1;
        while (size < 9 && value >> 7 * size) size++;
        return size;
    }

    bool get(Reader& r, Value& value) const {
        const std::size_t start = r.offset();
        const std::uint8_t* at = nullptr;
        unsigned size = 1;
        while (size < 9 && r.left() && !(*r.at >> (size - 1) & 1)) size++;
        if (!r.take(size, at)) return false;
        value = 0;
        for (unsigned byte = size; byte-- > (size == 9);) value = value << 8 | at[byte];
        value >>= size % 9;
        return size == size_of(value) || spare_bytes(r, start);
    }

    bool put(Writer& w, Value value) const {
        const unsigned size = size_of(value);
        std::uint8_t* at = w.extend(size);
        if (size == 9)
            *at++ = 0;
        else
            value = (2 * value + 1) << (size - 1);
        for (unsigned byte = 0; byte < size && byte < 8; byte++) at[byte] = std::uint8_t(value >> 8 * byte);
        return true;
    }
};

//@ Escaped
/// An escape number, and the type of the integer that it announces.
struct Escape {
    uwide number;
    std::size_t size;
    bool is_big;

    bool get(Reader& r, uwide& value, std::size_t start) const {
        if (size > r.left()) return r.refuse("truncated", start, "the data ends inside it");
        value = 0;
        for (std::size_t i = 0; i < size; i++) value = value << 8 | r.at[is_big ? i : size - 1 - i];
        return r.at += size, true;
    }

    bool put(Writer& w, uwide value) const {
        std::uint8_t* at = w.extend(size);
        for (std::size_t i = 0; i < size; i++) at[is_big ? size - 1 - i : i] = std::uint8_t(value >> 8 * i);
        return true;
    }
};

/// The least escape with the type of the first number, and each escape, the narrowest first.
template <std::size_t Count>
struct Escaped {
    using Value = uwide;
    Escape first;
    std::array<Escape, Count> escapes;

    const Escape* narrowest(uwide value) const {
        for (const Escape& escape : escapes)
            if (value >> (8 * escape.size - 1) <= 1) return &escape;
        return nullptr;
    }

    bool get(Reader& r, uwide& value) const {
        const std::size_t start = r.offset();
        if (!first.get(r, value, start)) return false;
        for (const Escape& escape : escapes) {
            if (escape.number != value) continue;
            if (!escape.get(r, value, start)) return false;
            return (value >= first.number && narrowest(value) == &escape) || spare_bytes(r, start);
        }
        return value < first.number || r.refuse("invalid_varint", start, "it is no escape");
    }

    bool put(Writer& w, uwide value) const {
        if (value < first.number) return first.put(w, value);
        const Escape* escape = narrowest(value);
        return escape ? first.put(w, escape->number) && escape->put(w, value) : w.out_of_range();
    }
};

template <std::size_t Count>
Escaped(Escape, std::array<Escape, Count>) -> Escaped<Count>;
