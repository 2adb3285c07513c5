namespace detail {

/// Joins a path to a problem, without the middle of a long path.
inline std::string message(const std::string& path, const std::string& problem) {
    if (path.size() <= 200) return path.empty() ? problem : path + ": " + problem;
    return path.substr(0, 100) + " ... " + path.substr(path.size() - 100) + ": " + problem;
}

}  // namespace detail

/// Bytes that do not follow the schema.
struct DecodeError : std::runtime_error {
    /// A stable word for the fault, such as `truncated`.
    std::string kind;
    /// The byte where it lies.
    std::size_t offset;
    /// The value that was being read, such as `nodes[3].op.rope_dim`.
    std::string path;

    DecodeError(const char* fault, std::size_t at, const std::string& where, const std::string& why)
        : runtime_error(detail::message(where, "at byte " + std::to_string(at) + ": " + why)),
          kind(fault),
          offset(at),
          path(where) {}
};

/// A value whose bytes would not read back as that value.
struct EncodeError : std::runtime_error {
    /// The value that was being written.
    std::string path;

    EncodeError(const std::string& where, const std::string& why)
        : runtime_error(detail::message(where, why)), path(where) {}
};

/// A value or an error, with the interface of `std::expected`.
template <class T, class Error>
struct result : std::optional<T> {
    std::optional<Error> failure;

    const Error& error() const { return failure.value(); }
};
