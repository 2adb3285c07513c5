//@ wide|uwide
#ifdef __SIZEOF_INT128__
__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 uwide;
#else
using wide = std::int64_t;
using uwide = std::uint64_t;
#endif

//@
// A codec has `read(Reader&, T&)` and `write(Writer&, const T&)`, which return false on an error.
// That of an integer has `get` and `put` of its own `Value` instead, and serves any integer type.
template <class Codec, class = void>
inline constexpr bool is_integer = false;
template <class Codec>
inline constexpr bool is_integer<Codec, std::void_t<typename Codec::Value>> = true;

template <class Codec>
inline constexpr bool is_bit_field = false;
template <class Codec>
inline constexpr bool is_computed = false;
//@ usual_size
template <class Codec>
inline constexpr std::size_t usual_size = 1;
//@

template <class T>
constexpr bool is_negative(T number) {
    return number < T(1) && number != T(0);
}

/// Converts an integer, and says whether it kept its value.
template <class From, class To>
constexpr bool convert(From from, To& to) {
    to = To(from);
    return From(to) == from && is_negative(to) == is_negative(from);
}
