//@ Flag
/// Presence as a byte.
struct Flag {};

inline bool read_presence(Reader& r, Flag, bool& is_present) {
    return read_flag(r, U8, "invalid_flag", is_present);
}

inline bool write_presence(Writer& w, Flag, bool is_present) { return U8.put(w, is_present); }

//@ Marker
/// Bytes that stand for an absent value, and with which no present one starts.
struct Marker {
    std::string_view bytes;
};

inline bool read_presence(Reader& r, Marker marker, bool& is_present) {
    const std::size_t size = marker.bytes.size();
    is_present = size > r.left() || std::memcmp(r.at, marker.bytes.data(), size) != 0;
    return r.at += is_present ? 0 : size, true;
}

inline bool write_presence(Writer& w, Marker marker, bool is_present) {
    return is_present || w.raw(marker.bytes.data(), marker.bytes.size());
}

//@ Maybe Rest
inline bool read_presence(Reader& r, Rest, bool& is_present) { return is_present = r.left(), true; }
inline bool write_presence(Writer&, Rest, bool) { return true; }

//@ Maybe Int
inline bool read_presence(Reader& r, Int condition, bool& is_present) {
    return is_present = condition.value != 0, condition.get(r, condition.value);
}

inline bool write_presence(Writer& w, Int condition, bool is_present) {
    return condition.is_sound(w) && (is_present == (condition.value != 0) ||
                                     w.reject("it must be present exactly where its condition holds"));
}

//@ Maybe
/// An optional, and what says whether it is present.
template <class Item, class Presence>
struct Maybe {
    Item item;
    Presence presence;

    template <class T>
    bool read(Reader& r, std::optional<T>& value) const {
        bool is_present = false;
        if (!read_presence(r, presence, is_present)) return false;
        return is_present ? r.read(item, value.emplace()) : (value.reset(), true);
    }

    template <class T>
    bool write(Writer& w, const std::optional<T>& value) const {
        return write_presence(w, presence, value.has_value()) && (!value || w.write(item, *value));
    }

    //@ Maybe measure|measured
    template <class T>
    Int measure(const Stream& stream, const T& value) const {
        return value ? stream.measure(item, *value) : Int();
    }
    //@ Maybe
};

template <class Item, class Presence>
Maybe(Item, Presence) -> Maybe<Item, Presence>;

//@ Frame
/// A sized part.
template <class Item, class Number>
struct Frame {
    Item item;
    Number size;

    template <class T>
    bool read(Reader& r, T& value) const {
        return r.framed(size, [&] { return r.read(item, value); });
    }

    template <class T>
    bool write(Writer& w, const T& value) const {
        return w.framed(size, [&] { return w.write(item, value); });
    }

    //@ Frame measure|measured
    template <class T>
    Int measure(const Stream& stream, const T& value) const {
        return stream.measure(item, value);
    }
    //@ Frame
};

template <class Item, class Number>
Frame(Item, Number) -> Frame<Item, Number>;

//@ Copied
/// Writes the bytes that a value was encoded to earlier.
struct Copied {
    const std::vector<std::uint8_t>& bytes;

    template <class T>
    bool write(Writer& w, const T&) const {
        return w.raw(bytes.data(), bytes.size());
    }
};

//@ renew
/// Points to a new value, which only the reader may change.
template <class T>
T& renew(std::shared_ptr<const T>& pointer) {
    const auto fresh = std::make_shared<T>();
    return pointer = fresh, *fresh;
}

//@ unboxed
/// The value that `renew` has made.
template <class T>
T& unboxed(std::shared_ptr<const T>& pointer) {
    return const_cast<T&>(*pointer);
}

/// A null pointer gives a stand-in, until the writer comes to refuse it.
template <class T>
const T& unboxed(const std::shared_ptr<const T>& pointer) {
    static const T stand_in{};
    return pointer ? *pointer : stand_in;
}

//@ Boxed
template <class Item>
struct Boxed {
    Item item;

    template <class T>
    bool read(Reader& r, std::shared_ptr<const T>& value) const {
        return r.read(item, renew(value));
    }

    template <class T>
    bool write(Writer& w, const std::shared_ptr<const T>& value) const {
        return value ? w.write(item, *value) : w.reject("it is a null pointer");
    }

    //@ Boxed measure|measured
    template <class T>
    Int measure(const Stream& stream, const T& value) const {
        return value ? stream.measure(item, *value) : Int();
    }
    //@ Boxed
};

template <class Item>
Boxed(Item) -> Boxed<Item>;

//@ Nested
/// One level of a recursive type.
template <class Item>
struct Nested {
    Item item;

    template <class T>
    bool read(Reader& r, T& value) const {
        if (r.depth++ == max_depth)
            return r.refuse("too_deep", r.offset(), "it is nested deeper than max_depth");
        return r.read(item, value) && (r.depth--, true);
    }

    template <class T>
    bool write(Writer& w, const T& value) const {
        if (w.depth++ == max_depth) return w.reject("it is nested deeper than max_depth");
        return w.write(item, value) && (w.depth--, true);
    }

    //@ Nested measure|measured
    template <class T>
    Int measure(const Stream& stream, const T& value) const {
        return stream.measure(item, value);
    }
    //@ Nested
};

template <class Item>
Nested(Item) -> Nested<Item>;
