namespace detail {

#ifdef __SIZEOF_INT128__  // only a schema with integers of 128 bits needs these
__extension__ typedef __int128 int128_t;
__extension__ typedef unsigned __int128 uint128_t;
#endif

/// An error gains its path on the way out, so a success costs nothing.
class Error : public std::runtime_error {
  public:
    /// The value that was being read or written, such as `nodes[3].op.rope_dim`.
    std::string path;

    explicit Error(const std::string& problem) : runtime_error(problem), message_(problem) {}

    const char* what() const noexcept override { return message_.c_str(); }

    void in_field(const std::string& name) {
        const char* joint = path.empty() || path[0] == '[' ? "" : ".";
        message_ = name + (path.empty() ? ": " : joint) + message_;
        path = name + joint + path;
    }

  private:
    std::string message_;
};

}  // namespace detail

/// Bytes that do not follow the schema.
struct DecodeError : detail::Error {
    /// A stable word for the fault, such as `truncated`.
    std::string kind;
    /// The byte where it lies.
    std::size_t offset;

    DecodeError(std::string fault, std::size_t at, const std::string& problem)
        : Error("at byte " + std::to_string(at) + ": " + problem),
          kind(std::move(fault)),
          offset(at) {}
};

/// A value whose bytes would not read back as that value.
struct EncodeError : detail::Error {
    using Error::Error;
};
