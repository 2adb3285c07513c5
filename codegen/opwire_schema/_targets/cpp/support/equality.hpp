//@ int128_t|uint128_t
__extension__ typedef __int128 int128_t;
__extension__ typedef unsigned __int128 uint128_t;

//@ same_float
/// Whether two floats would be stored alike: -0.0 is not 0.0, and all NaNs are the same.
template <class T>
bool same_float(T a, T b) {
    return std::memcmp(&a, &b, sizeof a) == 0 || (a != a && b != b);
}

//@ same
template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_sequence = is_a<T, std::vector>;
template <class T, std::size_t Size>
inline constexpr bool is_sequence<std::array<T, Size>> = true;

template <class T, class = void>
inline constexpr bool is_holder = false;  // an optional, or a pointer
template <class T>
inline constexpr bool is_holder<T, std::void_t<decltype(*std::declval<T>())>> = true;

/// Whether two values would be stored alike.
template <class T>
bool same(const T& a, const T& b) {
    if constexpr (std::is_floating_point_v<T>) {
        return same_float(a, b);
    } else if constexpr (is_holder<T>) {
        return a && b ? detail::same(*a, *b) : !a == !b;
    } else if constexpr (is_a<T, std::pair>) {
        return a.first == b.first && detail::same(a.second, b.second);
    } else if constexpr (is_sequence<T>) {
        for (std::size_t i = 0; i < a.size() && i < b.size(); i++)
            if (!detail::same<typename T::value_type>(a[i], b[i])) return false;
        return a.size() == b.size();
    } else {
        return a == b;
    }
}
