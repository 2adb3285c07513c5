/// The bytes of a file as they are read.
class Reader : public Stream {
  public:
    const bool lenient, overlong;
    /// What is left of the innermost sized part, or of the file.
    const std::uint8_t *at, *end;
    std::size_t word_start = 0;
    //@ List
    /// The bytes that lists may still allocate ahead of their items, whose counts may be false.
    std::size_t budget = left() < SIZE_MAX / 64 ? 32 * left() : SIZE_MAX / 2;
    /// Whether lists only check that their items are there, and keep none.
    bool is_probing = false;
    //@

    Reader(const std::uint8_t* data, std::size_t size, bool is_lenient, bool is_overlong)
        : lenient(is_lenient),
          overlong(is_lenient || is_overlong),
          at(data),
          end(data + size),
          start_(data) {}

    std::size_t offset() const { return static_cast<std::size_t>(at - start_); }
    std::size_t left() const { return static_cast<std::size_t>(end - at); }

    /// The offset of the number that this codec reads next.
    template <class Number>
    std::size_t start_of(const Number&) const {
        return is_bit_field<Number> ? word_start : offset();
    }

    bool refuse(const char* kind, std::size_t where, const char* problem) {
        return kind_ = kind, fault_offset_ = where, set_problem(problem), false;
    }

    bool take(std::size_t size, const std::uint8_t*& bytes) {
        if (size > left()) return refuse("truncated", offset(), "the data ends inside it");
        return bytes = at, at += size, true;
    }

    bool expect_end() {
        return at == end || refuse("trailing_bytes", offset(), "bytes follow the value");
    }

    template <class Codec, class T>
    bool read(const Codec& codec, T& value) {
        if constexpr (is_integer<Codec>) {
            const std::size_t start = start_of(codec);
            typename Codec::Value number{};
            if (!codec.get(*this, number)) return false;
            return convert(number, value) || refuse("out_of_range", start, "it is out of range");
        } else {
            return codec.read(*this, value);
        }
    }

    template <class Codec, class T>
    bool field(const char* name, const Codec& codec, T& value) {
        return read(codec, value) || in_field(name);
    }

    /// Reads the rest of a file if its head was sound, or only its next field of this `name`.
    template <class T, class Codec>
    result<T, DecodeError> whole(bool has_head, const Codec& codec, const char* name = nullptr) {
        result<T, DecodeError> found;
        T& value = found.emplace();
        if (!has_head || !(name ? field(name, codec, value) : read(codec, value) && expect_end())) {
            found.reset();
            found.failure.emplace(kind_, fault_offset_, path_, problem_);
        }
        return found;
    }

    //@ check
    template <class Codec>
    bool check(const char* name, const Codec& codec) {
        return codec.read(*this) || in_field(name);
    }

    //@ measured
    /// Reads a field that later expressions read as `variable`.
    template <class Codec, class T>
    bool measured(const char* name, const Codec& codec, T& value, Int& variable) {
        return field(name, codec, value) && (variable = measure(codec, value), true);
    }

    //@ unknown
    template <class T>
    [[gnu::cold, gnu::noinline]] bool unknown(const char* kind, std::size_t start, const char* problem, T number) {
        refuse(kind, start, problem);
        problem_ += is_negative(number) ? std::to_string(std::int64_t(number))
                                        : std::to_string(std::uint64_t(number));
        return false;
    }

    //@ begin_version
    template <class Number>
    bool begin_version(Number number, std::uint64_t oldest, std::uint64_t newest) {
        const std::size_t start = offset();
        if (!field("(version)", number, version)) return false;
        if (!until(newest)) refuse("newer_version", start, "it is too new; update this program");
        if (!since(oldest)) refuse("older_version", start, "it is too old; migrate the file");
        return (since(oldest) && until(newest)) || in_field("(version)");
    }

    //@ begin_word
    /// Reads the number that the next bit fields share. They use the bits of `mask`.
    template <class Number>
    bool begin_word(const Number& number, uwide mask) {
        word_start = offset();
        if (!read(number, word)) return false;
        return !(word & ~mask) || lenient ||
               refuse("unused_bits", word_start, "its unused bits are not zero");
    }

    //@ read_length|read_size|read_count
    template <class Number>
    bool read_length(const Number& number, std::size_t& length) {
        const std::size_t start = start_of(number);
        typename Number::Value found{};
        if (!number.get(*this, found)) return false;
        if (!convert(found, length)) length = SIZE_MAX;
        return !is_negative(found) || refuse("invalid_length", start, "the length is negative");
    }

    /// Reads a count of bytes, or of items that take a byte for every `most` that they count as.
    template <class Number>
    bool read_size(const Number& number, std::size_t& size, std::size_t most = 1) {
        const std::size_t start = start_of(number);
        if (!read_length(number, size)) return false;
        return size / most + (size % most != 0) <= left() ||
               refuse("truncated", start, "the length exceeds the bytes that remain");
    }

    template <class Number>
    bool read_count(const Number& number, std::size_t& count, std::size_t most = 1) {
        return is_computed<Number> ? read_length(number, count) : read_size(number, count, most);
    }

    //@ framed
    /// Reads a value that fills a sized part.
    template <class Number, class Read>
    bool framed(const Number& number, Read read_value) {
        std::size_t size = 0;
        if (!read_size(number, size)) return false;
        const std::uint8_t* outer_end = std::exchange(end, at + size);
        const std::size_t outer_start = std::exchange(part_start, offset());
        if (!read_value() || !expect_end()) return false;
        return end = outer_end, part_start = outer_start, true;
    }

    //@ crc32
    std::uint32_t crc32(std::uint32_t crc, std::size_t first, std::size_t last) const {
        return continue_crc(crc, start_ + first, last - first);
    }
    //@

  private:
    const std::uint8_t* start_;
    const char* kind_ = "";
    std::size_t fault_offset_ = 0;
};
