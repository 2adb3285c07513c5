// The codecs of strings, lists, maps and optionals. Each is built from those of its parts.

/// A codec from its two functions.
template <class Read, class Write>
struct Codec {
    Read read;
    Write write;
};

template <class Read, class Write>
constexpr Codec<Read, Write> codec(Read read, Write write) {
    return {read, write};
}

/// A record, union or enum, as the schema lays it out.
inline constexpr auto Own = codec([](Reader& r, auto& value) { read(r, value); },
                                  [](Writer& w, const auto& value) { write(w, value); });

inline constexpr auto Bool = codec([](Reader& r, bool& value) { value = r.flag("invalid_bool"); },
                                   [](Writer& w, bool value) { U8.write(w, value); });

/// A string or a list ends after a stored integer's count, after `Exactly` so many, or at the
/// `Rest`.
struct Known {
    static constexpr bool is_stored = false;
    std::size_t count;

    std::size_t read_count(Reader&) const { return count; }

    void write_count(Writer&, std::size_t found) const {
        if (found != count) reject("its length is not the one that the schema or its count gives");
    }
};

constexpr Known Exactly(std::size_t count) { return {count}; }

struct Remaining {
    static constexpr bool is_stored = false;

    std::size_t read_count(Reader& r) const { return r.left(); }
    void write_count(Writer&, std::size_t) const {}
};

inline constexpr Remaining Rest{};

/// The length, of things that take at least a byte each.
template <class Length>
std::size_t read_fitting(Reader& r, Length length) {
    const std::size_t start = r.offset(), count = length.read_count(r);
    if (Length::is_stored) r.check_length(count, start);
    return count;
}

/// A field that holds the length of later ones.
template <class Number>
constexpr auto Count(Number number) {
    return codec([=](Reader& r, std::size_t& count) { count = number.read_count(r); },
                 [=](Writer& w, std::size_t count) { number.write_count(w, count); });
}

/// A slot that the variant does not use, and what it holds.
template <class Number>
constexpr auto Unused(Number number, typename Number::Value filler) {
    return codec(
        [=](Reader& r) {
            const std::size_t start = r.offset();
            if (r.tag(number) != filler && !r.lenient)
                refuse("unused_slot", start, "an unused slot has other contents");
        },
        [=](Writer& w) { number.write(w, filler); });
}

template <class Length>
constexpr auto Bytes(Length length) {
    return codec(
        [=](Reader& r, std::vector<std::uint8_t>& value) {
            const std::size_t size = read_fitting(r, length);
            const std::uint8_t* at = r.take(size);
            value.assign(at, at + size);
        },
        [=](Writer& w, const std::vector<std::uint8_t>& value) {
            length.write_count(w, value.size());
            w.raw(value.data(), value.size());
        });
}

/// How many bytes from the start are UTF-8.
inline std::size_t utf8_prefix(const std::uint8_t* text, std::size_t size) {
    std::size_t at = 0;
    while (at < size) {
        const unsigned lead = text[at], more = lead < 0x80   ? 0
                                               : lead < 0xE0 ? 1
                                               : lead < 0xF0 ? 2
                                                             : 3;
        if (more && (lead < 0xC2 || lead > 0xF4 || more >= size - at)) break;
        // The range of the second byte rules out long forms, surrogates and what is past U+10FFFF.
        unsigned least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
        unsigned most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
        for (unsigned i = 1; i <= more; i++, least = 0x80, most = 0xBF)
            if (text[at + i] < least || text[at + i] > most) return at;
        at += 1 + more;
    }
    return at;
}

/// As `utf8_prefix`, with a fast path for ASCII.
inline std::size_t valid_prefix(const std::uint8_t* text, std::size_t size) {
    std::uint64_t seen = 0, word;
    for (std::size_t at = 0; size >= 8 && at < size; at += 8) {
        std::memcpy(&word, text + std::min(at, size - 8), 8);
        seen |= word;
    }
    for (std::size_t at = 0; size < 8 && at < size; at++) seen |= text[at];
    return seen & 0x8080808080808080u ? utf8_prefix(text, size) : size;
}

inline void read_text(Reader& r, std::size_t size, std::string& value) {
    const std::size_t start = r.offset();
    const std::uint8_t* at = r.take(size);
    const std::size_t valid = valid_prefix(at, size);
    if (valid < size) refuse("invalid_utf8", start + valid, "it is not UTF-8");
    value = std::string(reinterpret_cast<const char*>(at), size);
}

inline void write_text(Writer& w, const std::string& value) {
    const auto* at = reinterpret_cast<const std::uint8_t*>(value.data());
    if (valid_prefix(at, value.size()) < value.size()) reject("it is not UTF-8");
    w.text(value);
}

template <class Length>
constexpr auto Str(Length length) {
    return codec(
        [=](Reader& r, std::string& value) { read_text(r, read_fitting(r, length), value); },
        [=](Writer& w, const std::string& value) {
            length.write_count(w, value.size());
            write_text(w, value);
        });
}

/// A string that ends with a zero byte.
inline constexpr auto CStr = codec(
    [](Reader& r, std::string& value) {
        const auto size = std::size_t(std::find(r.rest(), r.rest() + r.left(), 0) - r.rest());
        if (size == r.left()) refuse("truncated", r.offset(), "no zero byte ends the string");
        read_text(r, size, value);
        r.take(1);
    },
    [](Writer& w, const std::string& value) {
        if (value.find('\0') != value.npos)
            reject("it holds a zero byte, which would end it early");
        write_text(w, value);
        U8.write(w, 0);
    });

template <class Item, class T>
void append(Reader& r, const Item& item, std::vector<T>& items) {
    within(items.size(), [&] {
        if constexpr (std::is_same_v<T, bool>) {  // whose vector has no references
            bool value;
            item.read(r, value);
            items.push_back(value);
        } else {
            item.read(r, items.emplace_back());
        }
    });
}

/// `count` items, or for the `Rest` as many as remain.
template <class Length, class Item, class T>
void read_items(Reader& r, const Item& item, std::size_t count, std::vector<T>& items) {
    items.clear();  // of a default
    if constexpr (std::is_same_v<Length, Remaining>) {
        while (r.left()) append(r, item, items);
    } else {
        for (r.reserve(items, count); count; count--) append(r, item, items);
    }
}

template <class Item, class Items>
void write_items(Writer& w, const Item& item, const Items& items) {
    for (std::size_t i = 0, count = items.size(); i < count; i++)
        within(i, [&] { item.write(w, items[i]); });
}

template <class Item, class Length>
constexpr auto List(Item item, Length length) {
    return codec([=](Reader& r,
                     auto& items) { read_items<Length>(r, item, read_fitting(r, length), items); },
                 [=](Writer& w, const auto& items) {
                     length.write_count(w, items.size());
                     write_items(w, item, items);
                 });
}

/// A list whose items may take no bytes.
template <class Item, class Length>
constexpr auto Units(Item item, Length length) {
    return codec(
        [=](Reader& r, auto& items) {
            const std::size_t start = r.offset(), count = length.read_count(r);
            r.spend_empty_items(count, start);
            read_items<Length>(r, item, count, items);
        },
        [=](Writer& w, const auto& items) {
            length.write_count(w, items.size());
            if ((w.empty_items += items.size()) > max_empty_items)
                reject("too many items take no bytes");
            write_items(w, item, items);
        });
}

/// A list that is closed by the variant `last`, which is not among its items.
template <class Item, class T>
auto Until(Item item, const T& last) {
    return codec(
        [item, index = last.index()](Reader& r, std::vector<T>& items) {
            do append(r, item, items);
            while (items.back().index() != index);
            items.pop_back();
        },
        [item, &last](Writer& w, const std::vector<T>& items) {
            for (std::size_t i = 0; i < items.size(); i++)
                within(i, [&] {
                    if (items[i].index() == last.index())
                        reject("it would end the list early; leave it out");
                    item.write(w, items[i]);
                });
            item.write(w, last);
        });
}

template <class Item>
constexpr auto Array(Item item) {
    return codec(
        [=](Reader& r, auto& items) {
            for (std::size_t i = 0; i < items.size(); i++)
                within(i, [&] { item.read(r, items[i]); });
        },
        [=](Writer& w, const auto& items) { write_items(w, item, items); });
}

/// Pairs in their order, with no key repeated.
template <class Key, class Item, class Length>
constexpr auto Map(Key key, Item item, Length length) {
    const auto entry = [=](auto& keys) {
        return codec(
            [&keys, key, item](Reader& r, auto& pair) {
                within("key", [&] {
                    const std::size_t start = r.offset();
                    key.read(r, pair.first);
                    if (!keys.insert(pair.first).second)
                        refuse("repeated_key", start, "the key is repeated");
                });
                r.field("value", item, pair.second);
            },
            [&keys, key, item](Writer& w, const auto& pair) {
                if (!keys.insert(pair.first).second) reject("its key is repeated");
                w.field("key", key, pair.first);
                w.field("value", item, pair.second);
            });
    };
    return codec(
        [=](Reader& r, auto& pairs) {
            std::set<decltype(pairs[0].first)> keys;
            List(entry(keys), length).read(r, pairs);
        },
        [=](Writer& w, const auto& pairs) {
            std::set<decltype(pairs[0].first)> keys;
            List(entry(keys), length).write(w, pairs);
        });
}

/// A flag, and then the value if there is one.
template <class Item>
constexpr auto Opt(Item item) {
    return codec(
        [=](Reader& r, auto& value) {
            r.flag("invalid_flag") ? item.read(r, value.emplace()) : value.reset();
        },
        [=](Writer& w, const auto& value) {
            Bool.write(w, value.has_value());
            if (value) item.write(w, *value);
        });
}

/// An optional that is present where bytes remain.
template <class Item>
constexpr auto Trailing(Item item) {
    return codec(
        [=](Reader& r, auto& value) { r.left() ? item.read(r, value.emplace()) : value.reset(); },
        [=](Writer& w, const auto& value) {
            if (value) item.write(w, *value);
        });
}

/// How a count of bytes is stored: in an integer, as `bytes / unit + plus`.
template <class Number>
struct Scale {
    Number number;
    std::size_t unit, plus;
};

template <class Number>
constexpr Scale<Number> Size(Number number, std::size_t unit, std::size_t plus) {
    return {number, unit, plus};
}

/// A sized part.
template <class Item, class Number>
constexpr auto Framed(Item item, Scale<Number> size) {
    return codec(
        [=](Reader& r, auto& value) { r.framed(size, [&] { item.read(r, value); }); },
        [=](Writer& w, const auto& value) { w.framed(size, [&] { item.write(w, value); }); });
}

/// A value, and then zeros up to a multiple of so many bytes.
template <class Item>
constexpr auto Aligned(Item item, std::size_t multiple) {
    return codec(
        [=](Reader& r, auto& value) {
            item.read(r, value);
            const std::size_t start = r.offset(), size = (multiple - start % multiple) % multiple;
            const std::uint8_t* at = r.take(size);
            if (std::any_of(at, at + size, [](auto byte) { return byte != 0; }) && !r.lenient)
                refuse("invalid_padding", start, "the padding is not zero");
        },
        [=](Writer& w, const auto& value) {
            item.write(w, value);
            while (w.offset() % multiple) U8.write(w, 0);
        });
}

template <class Item>
constexpr auto Boxed(Item item) {
    return codec(
        [=](Reader& r, auto& value) {
            auto held = std::make_shared<std::decay_t<decltype(*value)>>();
            item.read(r, *held);
            value = std::move(held);
        },
        [=](Writer& w, const auto& value) {
            value ? item.write(w, *value) : reject("it is a null pointer");
        });
}

/// One level of a recursive type.
template <class Item>
constexpr auto Nested(Item item) {
    return codec(
        [=](Reader& r, auto& value) {
            if (r.depth++ == max_depth)
                refuse("too_deep", r.offset(), "it is nested deeper than max_depth");
            item.read(r, value);
            r.depth--;
        },
        [=](Writer& w, const auto& value) {
            if (w.depth++ == max_depth) reject("it is nested deeper than max_depth");
            item.write(w, value);
            w.depth--;
        });
}
