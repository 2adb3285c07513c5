/// Of items that take no bytes, so that the size of the data cannot bound them.
inline constexpr std::size_t max_empty_items = 1000000;

/// Out of line, these keep the frames of their callers small.
[[noreturn]] inline void refuse(const char* kind, std::size_t offset, const char* problem) {
    throw DecodeError(kind, offset, problem);
}

[[noreturn]] inline void reject(const char* problem) { throw EncodeError(problem); }

inline void add_step(Error& error, const char* name) { error.in_field(name); }
inline void add_step(Error& error, std::size_t index) {
    error.in_field('[' + std::to_string(index) + ']');
}

/// Runs `work` inside a field or an item.
template <class Step, class Work>
inline void within(Step step, Work&& work) {
    try {
        work();
    } catch (Error& error) {
        add_step(error, step);
        throw;
    }
}

/// The bytes of a file as they are read: its head, tags and sized parts.
class Reader {
  public:
    const bool lenient, overlong;
    std::size_t depth = 0;

    Reader(const std::uint8_t* data, std::size_t size, bool is_lenient, bool is_overlong)
        : lenient(is_lenient),
          overlong(is_lenient || is_overlong),
          start_(data),
          at_(data),
          end_(data + size),
          budget_(std::min(size, SIZE_MAX / 32) * 32) {}

    std::size_t offset() const { return static_cast<std::size_t>(at_ - start_); }
    /// In the innermost sized part, or in the file.
    std::size_t left() const { return static_cast<std::size_t>(end_ - at_); }
    const std::uint8_t* rest() const { return at_; }

    const std::uint8_t* take(std::size_t size) {
        if (size > left()) refuse("truncated", offset(), "the data ends inside it");
        return std::exchange(at_, at_ + size);
    }

    template <class Codec, class... T>
    void field(const char* name, const Codec& codec, T&... value) {
        within(name, [&] { codec.read(*this, value...); });
    }

    void magic(std::string_view wanted) {
        within("(magic)", [&] {
            for (std::size_t i = 0; i < std::min(wanted.size(), left()); i++)
                if (at_[i] != std::uint8_t(wanted[i]))
                    refuse("wrong_magic", 0, "it is another kind of file");
            take(wanted.size());
        });
    }

    template <class Number>
    void begin_version(Number number, std::uint64_t oldest, std::uint64_t newest) {
        within("(version)", [&] {
            version_ = tag(number);
            if (version_ > newest)
                refuse("newer_version", tag_offset_, "it is too new; update this program");
            if (version_ < oldest)
                refuse("older_version", tag_offset_, "it is too old; migrate the file");
        });
    }

    bool since(std::uint64_t version) const { return version_ >= version; }
    bool until(std::uint64_t version) const { return version_ <= version; }

    template <class Number>
    typename Number::Value tag(Number number) {
        typename Number::Value value;
        tag_offset_ = offset();
        number.read(*this, value);
        return value;
    }

    template <class T>
    [[noreturn]] void unknown(const char* noun, const char* type, T number) const {
        const auto shown = number < T(1) ? std::to_string(std::int64_t(number))
                                         : std::to_string(std::uint64_t(number));
        throw DecodeError(std::string("unknown_") + noun, tag_offset_,
                          std::string(type) + " has no " + noun + ' ' + shown);
    }

    bool flag(const char* kind) {
        const std::uint8_t byte = *take(1);
        if (byte > 1 && !lenient) refuse(kind, offset() - 1, "the byte is neither 0 nor 1");
        return byte != 0;
    }

    /// The number that holds `used` bits of bit fields.
    template <class Number>
    typename Number::Value bits(Number number, int used) {
        const auto word = tag(number);
        if (word >> (used - 1) > 1 && !lenient)
            refuse("unused_bits", tag_offset_, "its unused bits are not zero");
        return word;
    }

    /// Reads a count of bytes, and a value that fills them.
    template <class Size, class Read>
    void framed(const Size& size, Read&& read) {
        const std::size_t start = offset(), stored = size.number.read_count(*this);
        if (stored < size.plus) refuse("invalid_length", start, "the size is below the least");
        check_length(stored - size.plus, start, size.unit);
        const std::uint8_t* outer = std::exchange(end_, at_ + (stored - size.plus) * size.unit);
        read();
        expect_end();
        end_ = outer;
    }

    /// Checks a length that was stored at `start` against the bytes that remain.
    void check_length(std::size_t length, std::size_t start, std::size_t unit = 1) const {
        if (length > left() / unit)
            refuse("truncated", start, "the length exceeds the bytes that remain");
    }

    /// Makes room for `count` items, as far as the budget goes.
    template <class T>
    void reserve(std::vector<T>& items, std::size_t count) {
        count = std::min(count, budget_ / sizeof(T));
        budget_ -= count * sizeof(T);
        items.reserve(count);
    }

    void spend_empty_items(std::size_t count, std::size_t start) {
        if (count > empty_items_) refuse("too_many_items", start, "too many items take no bytes");
        empty_items_ -= count;
    }

    void expect_end() const {
        if (left()) refuse("trailing_bytes", offset(), "bytes follow the value");
    }

  private:
    const std::uint8_t *start_, *at_, *end_;
    /// The bytes that lists may still reserve ahead of their items, whose counts may be false.
    std::size_t budget_;
    std::size_t tag_offset_ = 0, empty_items_ = max_empty_items;
    std::uint64_t version_ = 0;
};
