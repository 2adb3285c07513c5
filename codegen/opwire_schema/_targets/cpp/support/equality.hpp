template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_sequence = is_a<T, std::vector>;
template <class T, std::size_t Size>
inline constexpr bool is_sequence<std::array<T, Size>> = true;

/// Whether two values would be stored alike: -0.0 is not 0.0, and all NaNs are the same.
template <class T>
bool same(const T& a, const T& b) {
    if constexpr (std::is_floating_point_v<T>)
        return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
    else if constexpr (is_a<T, std::optional> || is_a<T, std::shared_ptr>)
        return a && b ? detail::same(*a, *b) : !a == !b;
    else if constexpr (is_a<T, std::pair>)
        return a.first == b.first && detail::same(a.second, b.second);
    else if constexpr (is_sequence<T>)
        return std::equal(a.begin(), a.end(), b.begin(), b.end(), same<typename T::value_type>);
    else
        return a == b;
}
