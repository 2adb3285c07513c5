/// What a reader and a writer share. An error gains its path on the way out of the codecs, so a
/// success costs nothing.
class Stream {
  public:
    //@ Nested
    std::size_t depth = 0;
    //@ Units
    std::size_t empty_items = 0;
    //@ framed|Padding
    std::size_t part_start = 0;
    //@ List measure|measured
    /// The length of the list that was read last, which a probe leaves empty.
    std::optional<std::size_t> last_count;
    //@ begin_word
    uwide word = 0;
    //@ begin_version
    std::uint64_t version = 0;

    bool since(std::uint64_t first) const { return version >= first; }
    bool until(std::uint64_t last) const { return version <= last; }
    //@

    bool in_field(const char* name) { return add_step(name, 0), false; }
    bool in_item(std::size_t index) { return add_step(nullptr, index), false; }

    //@ measure|measured
    /// What an expression reads of a value: its number, its length or its tag.
    template <class Codec, class T>
    Int measure(const Codec& codec, const T& value) const {
        if constexpr (is_integer<Codec>)
            return Int::from(value);
        else
            return codec.measure(*this, value);
    }
    //@

  protected:
    std::string path_, problem_;

    [[gnu::cold, gnu::noinline]] void set_problem(const char* problem) { problem_ = problem; }

  private:
    [[gnu::cold, gnu::noinline]] void add_step(const char* name, std::size_t index) {
        const char* joint = path_.empty() || path_[0] == '[' ? "" : ".";
        path_ = (name ? name : '[' + std::to_string(index) + ']') + joint + path_;
    }
};
