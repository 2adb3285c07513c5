/// The bytes of a file as they are written.
class Writer : public Stream {
  public:
    std::size_t offset() const { return static_cast<std::size_t>(at_ - out_.data()); }

    bool reject(const char* problem) { return set_problem(problem), false; }

    /// The place for so many more bytes.
    std::uint8_t* extend(std::size_t size) {
        if (size > static_cast<std::size_t>(end_ - at_)) grow(size);
        return std::exchange(at_, at_ + size);
    }

    bool raw(const void* bytes, std::size_t size) {
        if (size) std::memcpy(extend(size), bytes, size);
        return true;
    }

    template <class Codec, class T>
    bool write(const Codec& codec, const T& value) {
        if constexpr (is_integer<Codec>) {
            typename Codec::Value number;
            return convert(value, number) ? codec.put(*this, number) : out_of_range();
        } else {
            return codec.write(*this, value);
        }
    }

    bool out_of_range() { return reject("it, or its length, is out of range for its type"); }

    template <class Codec, class T>
    bool field(const char* name, const Codec& codec, const T& value) {
        return write(codec, value) || in_field(name);
    }

    /// Writes the rest of a file, if its head was sound.
    template <class Codec, class T>
    result<std::vector<std::uint8_t>, EncodeError> whole(bool has_head, const Codec& codec, const T& value) {
        result<std::vector<std::uint8_t>, EncodeError> found;
        if (has_head && write(codec, value)) {
            out_.resize(offset());
            found.emplace(std::move(out_));
        } else {
            found.failure.emplace(path_, problem_);
        }
        return found;
    }

    //@ check
    template <class Codec>
    bool check(const char* name, const Codec& codec) {
        return codec.write(*this) || in_field(name);
    }

    //@ begin_version
    template <class Number>
    bool begin_version(Number number, std::uint64_t chosen, std::uint64_t oldest, std::uint64_t newest) {
        version = chosen;
        if (since(oldest) && until(newest)) return write(number, version);
        return reject("this schema does not write it") || in_field("(version)");
    }

    //@ omit
    /// Checks a field that this version does not store, and so reads as its default.
    bool omit(const char* name, bool is_default) {
        return is_default || reject("this version does not store it, so it must be the default") ||
               in_field(name);
    }

    //@ end_word
    /// Writes the number that the last bit fields share.
    template <class Number>
    bool end_word(const Number& number) {
        return write(number, std::exchange(word, 0));
    }

    //@ framed
    /// Writes a sized part, and then goes back to put its size in front.
    template <class Number, class Write>
    bool framed(const Number& number, Write write_value) {
        const std::size_t slot = offset(), start = slot + usual_size<Number>;
        extend(usual_size<Number>);
        const std::size_t outer_start = std::exchange(part_start, start);
        if (!write_value()) return false;
        part_start = outer_start;
        const std::size_t end = offset();
        return write(number, end - start) && (move_back(slot, start, end), true);
    }

    /// Puts the number after `end` in place of the bytes from `slot` to `start`, which may be fewer.
    void move_back(std::size_t slot, std::size_t start, std::size_t end) {
        std::uint8_t number[32], *data = out_.data();
        const std::size_t size = offset() - end;
        if (size == 0 || size > sizeof number) return;
        std::memcpy(number, data + end, size);
        if (slot + size != start) std::memmove(data + slot + size, data + start, end - start);
        std::memcpy(data + slot, number, size);
        at_ -= start - slot;
    }

    //@ aside
    /// Encodes a sized part ahead of its place, because an earlier field needs its size.
    template <class Codec, class T>
    bool aside(const char* name, const Codec& codec, const T& value, std::vector<std::uint8_t>& bytes) {
        const std::size_t outer_start = std::exchange(part_start, offset());
        if (!field(name, codec, value)) return false;
        std::uint8_t* start = out_.data() + std::exchange(part_start, outer_start);
        bytes.assign(start, std::exchange(at_, start));
        return true;
    }

    //@ crc32
    std::uint32_t crc32(std::uint32_t crc, std::size_t first, std::size_t last) const {
        return continue_crc(crc, out_.data() + first, last - first);
    }
    //@

  private:
    std::vector<std::uint8_t> out_;
    std::uint8_t *at_ = out_.data(), *end_ = at_;  // its spare bytes

    /// Adds a page at a time, so that its zeros are still in the cache when they are overwritten.
    [[gnu::noinline]] void grow(std::size_t size) {
        const std::size_t used = offset();
        out_.resize(used + size + 4096);
        at_ = out_.data() + used;
        end_ = out_.data() + out_.size();
    }
};
