/// The bytes of a file as they are written: its head, tags and sized parts.
class Writer {
  public:
    std::size_t depth = 0, empty_items = 0;

    std::size_t offset() const { return size_; }

    /// The place for so many more bytes.
    std::uint8_t* extend(std::size_t size) {
        if (size > out_.size() - size_) grow(size);
        return out_.data() + std::exchange(size_, size_ + size);
    }

    void raw(const void* bytes, std::size_t size) {
        if (size) std::memcpy(extend(size), bytes, size);
    }

    void text(std::string_view bytes) { raw(bytes.data(), bytes.size()); }

    std::vector<std::uint8_t> finish() {
        out_.resize(size_);
        return std::move(out_);
    }

    template <class Codec, class... T>
    void field(const char* name, const Codec& codec, const T&... value) {
        within(name, [&] { codec.write(*this, value...); });
    }

    template <class Number>
    void begin_version(Number number, typename Number::Value version, std::uint64_t oldest,
                       std::uint64_t newest) {
        version_ = version;
        if (!since(oldest) || !until(newest))
            within("(version)", [] { reject("this schema does not write it"); });
        number.write(*this, version);
    }

    bool since(std::uint64_t version) const { return version_ >= version; }
    bool until(std::uint64_t version) const { return version_ <= version; }

    /// Refuses a variant or an enum's value that this version lacks.
    void demand(bool is_stored, const char* name) const {
        if (!is_stored)
            throw EncodeError("version " + std::to_string(version_) + " has no " + name);
    }

    /// Refuses an unknown variant whose tag this version lists.
    void forbid(bool is_listed, const char* name) const {
        if (is_listed)
            within("tag", [&] { throw EncodeError(std::string("it is the tag of ") + name); });
    }

    /// A field that this version does not store, and so reads as its default.
    void omit(const char* name, bool is_default) const {
        if (!is_default)
            within(name,
                   [] { reject("this version does not store it, so it must be the default"); });
    }

    /// Writes a value after the count of its bytes.
    template <class Size, class Write>
    void framed(const Size& size, Write&& write) {
        const std::size_t slot = size_;
        size.number.write_count(*this, 0);
        const std::size_t start = size_;
        write();
        const std::size_t end = size_, length = end - start;
        if (length % size.unit) reject("its bytes are no multiple of the unit of its size");
        size.number.write_count(*this, length / size.unit + size.plus);
        move_back(slot, start, end);
    }

  private:
    std::vector<std::uint8_t> out_;  // its bytes from `size_` on are spare
    std::size_t size_ = 0;
    std::uint64_t version_ = 0;

    /// A page at a time, so that its zeros are still in the cache when they are overwritten.
    void grow(std::size_t size) { out_.resize(size_ + size + 4096); }

    /// Puts the number after `end` in place of the one from `slot` to `start`, which may be
    /// shorter.
    void move_back(std::size_t slot, std::size_t start, std::size_t end) {
        std::uint8_t number[16], *data = out_.data();
        const std::size_t width = std::min(size_ - end, sizeof number);
        std::memcpy(number, data + end, width);
        if (slot + width != start) std::memmove(data + slot + width, data + start, end - start);
        std::memcpy(data + slot, number, width);
        size_ -= start - slot;
    }
};
