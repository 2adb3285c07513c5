//@ Derived
/// A number that is not in the value. A length cannot be negative.
template <class Number>
struct Derived {
    Number number;
    bool is_length;

    bool read(Reader& r, Int& variable) const {
        const std::size_t start = r.start_of(number);
        typename Number::Value found{};
        if (!number.get(r, found)) return false;
        variable = Int::from(found);
        return !(is_length && is_negative(found)) ||
               r.refuse("invalid_length", start, "the length is negative");
    }

    bool write(Writer& w, const Int& variable) const {
        return variable.is_sound(w) && w.write(number, variable.value);
    }
};

template <class Number>
Derived(Number, bool) -> Derived<Number>;

//@ Constant
/// A number that must have this value, and the kind of error where it has another.
template <class Number>
struct Constant {
    Number number;
    typename Number::Value wanted;
    const char* kind;

    bool read(Reader& r) const {
        const std::size_t start = r.start_of(number);
        typename Number::Value found{};
        if (!number.get(r, found)) return false;
        return found == wanted || (r.lenient && kind == std::string_view("unused_slot")) ||
               r.refuse(kind, start, "it is not the number that it must be");
    }

    bool write(Writer& w) const { return number.put(w, wanted); }
};

template <class Number, class T>
Constant(Number, T, const char*) -> Constant<Number>;

//@ Checksum
template <class Number>
Constant<Number> Checksum(Number number, std::uint32_t crc) {
    return {number, typename Number::Value(crc), "wrong_checksum"};
}

//@ Literal
/// Bytes that must be these, and the kind of error where they are others.
struct Literal {
    std::string_view wanted;
    const char* kind;

    bool read(Reader& r) const {
        for (std::size_t i = 0; i < wanted.size() && i < r.left(); i++)
            if (r.at[i] != std::uint8_t(wanted[i]))
                return r.refuse(kind, r.offset(), "these are not the bytes that it must be");
        const std::uint8_t* at = nullptr;
        return r.take(wanted.size(), at);
    }

    bool write(Writer& w) const { return w.raw(wanted.data(), wanted.size()); }
};

//@ Padding
/// `fill` bytes up to a multiple, from the start of the file or of the innermost sized part.
struct Padding {
    Int multiple;
    std::uint8_t fill;
    bool is_from_file;

    bool is_valid() const { return multiple.value >= 1 && multiple.value <= 65536; }

    std::size_t size(const Stream& stream, std::size_t offset) const {
        const std::size_t unit = std::size_t(multiple.value);
        return (unit - (offset - (is_from_file ? 0 : stream.part_start)) % unit) % unit;
    }

    bool read(Reader& r) const {
        const std::size_t start = r.offset();
        const std::uint8_t* at = nullptr;
        if (wide ignored; !multiple.get(r, ignored)) return false;
        if (!is_valid()) return r.refuse("invalid_padding", start, "its multiple is out of range");
        if (!r.take(size(r, start), at)) return false;
        for (; at != r.at && !r.lenient; at++)
            if (*at != fill) return r.refuse("invalid_padding", start, "the padding has other bytes");
        return true;
    }

    bool write(Writer& w) const {
        if (!multiple.is_sound(w)) return false;
        if (!is_valid()) return w.reject("the multiple of its padding is not from 1 to 65,536");
        for (std::size_t count = size(w, w.offset()); count; count--) *w.extend(1) = fill;
        return true;
    }
};
