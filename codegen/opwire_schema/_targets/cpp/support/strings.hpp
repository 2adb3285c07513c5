//@ Rest
/// Up to the end of the innermost sized part, or of the file.
struct Rest {
    using Value = std::size_t;

    bool get(Reader& r, Value& length) const { return length = r.left(), true; }
    bool put(Writer&, Value) const { return true; }
};

//@ Blob
/// Bytes, as a vector or as a view.
template <class Length>
struct Blob {
    Length length;

    template <class T>
    bool read(Reader& r, T& bytes) const {
        std::size_t size = 0;
        if (!r.read_size(length, size)) return false;
        if constexpr (std::is_same_v<T, std::string_view>)
            bytes = T(reinterpret_cast<const char*>(r.at), size);
        else
            bytes.assign(r.at, r.at + size);
        return r.at += size, true;
    }

    template <class T>
    bool write(Writer& w, const T& bytes) const {
        return w.write(length, bytes.size()) && w.raw(bytes.data(), bytes.size());
    }

    //@ Blob measure|measured
    template <class T>
    Int measure(const Stream&, const T& bytes) const {
        return Int::from(bytes.size());
    }
    //@ Blob
};

template <class Length>
Blob(Length) -> Blob<Length>;

//@ read_text
/// How many bytes from the start are UTF-8.
[[gnu::noinline]] inline std::size_t utf8_prefix(const std::uint8_t* text, std::size_t size) {
    std::size_t at = 0;
    while (at < size) {
        const unsigned lead = text[at], more = (lead >= 0x80) + (lead >= 0xE0) + (lead >= 0xF0);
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
    if (size < 8) {
        for (std::size_t at = 0; at < size; at++) seen |= text[at];
    } else {
        std::memcpy(&seen, text + size - 8, 8);
        for (std::size_t at = 0; at < size - 8; at += 8) std::memcpy(&word, text + at, 8), seen |= word;
    }
    return seen & 0x8080808080808080u ? utf8_prefix(text, size) : size;
}

/// Reads a string of `size` bytes, or a view of it, and passes over `taken` bytes, which are there.
template <class T>
bool read_text(Reader& r, std::size_t size, std::size_t taken, T& text) {
    const std::size_t valid = valid_prefix(r.at, size);
    if (valid < size) return r.refuse("invalid_utf8", r.offset() + valid, "it is not UTF-8");
    text = T(reinterpret_cast<const char*>(r.at), size);
    return r.at += taken, true;
}

inline bool write_text(Writer& w, std::string_view text) {
    const auto* at = reinterpret_cast<const std::uint8_t*>(text.data());
    if (valid_prefix(at, text.size()) < text.size()) return w.reject("it is not UTF-8");
    return w.raw(at, text.size());
}

//@ Text
template <class Length>
struct Text {
    Length length;

    template <class T>
    bool read(Reader& r, T& text) const {
        std::size_t size = 0;
        return r.read_size(length, size) && read_text(r, size, size, text);
    }

    bool write(Writer& w, std::string_view text) const {
        return w.write(length, text.size()) && write_text(w, text);
    }

    //@ Text measure|measured
    Int measure(const Stream&, std::string_view text) const { return Int::from(text.size()); }
    //@ Text
};

template <class Length>
Text(Length) -> Text<Length>;

//@ Terminated
/// A string that ends with this byte.
struct Terminated {
    std::uint8_t last;

    template <class T>
    bool read(Reader& r, T& text) const {
        std::size_t size = 0;
        while (size < r.left() && r.at[size] != last) size++;
        if (size == r.left()) return r.refuse("truncated", r.offset(), "nothing terminates it");
        return read_text(r, size, size + 1, text);
    }

    bool write(Writer& w, std::string_view text) const {
        if (text.find(static_cast<char>(last)) != text.npos) return w.reject("it holds its terminator");
        return write_text(w, text) && w.raw(&last, 1);
    }

    //@ Terminated measure|measured
    Int measure(const Stream&, std::string_view text) const { return Int::from(text.size()); }
    //@ Terminated
};

//@ TerminatedBlob
/// Bytes that end with this byte.
struct TerminatedBlob {
    std::uint8_t last;

    template <class T>
    bool read(Reader& r, T& bytes) const {
        std::size_t size = 0;
        while (size < r.left() && r.at[size] != last) size++;
        if (size == r.left()) return r.refuse("truncated", r.offset(), "nothing terminates it");
        if constexpr (std::is_same_v<T, std::string_view>)
            bytes = T(reinterpret_cast<const char*>(r.at), size);
        else
            bytes.assign(r.at, r.at + size);
        return r.at += size + 1, true;
    }

    template <class T>
    bool write(Writer& w, const T& bytes) const {
        for (const auto byte : bytes)
            if (static_cast<std::uint8_t>(byte) == last) return w.reject("it holds its terminator");
        return w.raw(bytes.data(), bytes.size()) && w.raw(&last, 1);
    }

    //@ TerminatedBlob measure|measured
    template <class T>
    Int measure(const Stream&, const T& bytes) const {
        return Int::from(bytes.size());
    }
    //@ TerminatedBlob
};

//@ Filled
/// A string that zeros fill up to so many bytes.
struct Filled {
    std::size_t whole;

    template <class T>
    bool read(Reader& r, T& text) const {
        if (whole > r.left()) return r.refuse("truncated", r.offset(), "the data ends inside it");
        std::size_t size = whole;
        while (size && !r.at[size - 1]) size--;
        return read_text(r, size, whole, text);
    }

    bool write(Writer& w, std::string_view text) const {
        if (text.size() > whole) return w.reject("it is longer than its type can hold");
        if (!text.empty() && !text.back()) return w.reject("it cannot end in a zero byte");
        if (!write_text(w, text)) return false;
        for (std::size_t size = text.size(); size < whole; size++) *w.extend(1) = 0;
        return true;
    }

    //@ Filled measure|measured
    Int measure(const Stream&, std::string_view text) const { return Int::from(text.size()); }
    //@ Filled
};
