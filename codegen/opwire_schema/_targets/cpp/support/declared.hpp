//@ Own
/// A record, as the schema lays it out.
template <class Record>
struct Own {
    template <class T>
    bool read(Reader& r, T& value) const {
        return Record::read(r, value);
    }

    template <class T>
    bool write(Writer& w, const T& value) const {
        return Record::write(w, value);
    }
};

//@ Lookup
/// An enum, or an optional of one that has a number for "none".
template <class Enum, class Number>
struct Members {
    Number stored;

    template <class T>
    bool read(Reader& r, T& value) const {
        const std::size_t start = r.start_of(stored);
        typename Number::Value found{};
        if (!stored.get(r, found)) return false;
        typename Enum::Number number;
        if (!convert(found, number) || !Enum::is_listed(r, number)) {
            if (!r.lenient || !Enum::fallback)
                return r.unknown("unknown_value", start, Enum::no_value, found);
            number = *Enum::fallback;
        }
        return value = number == Enum::absent ? T() : T(typename Enum::Type(number)), true;
    }

    template <class T>
    static auto number_of(const T& value) {
        if constexpr (std::is_enum_v<T>)
            return typename Enum::Number(value);
        else
            return value ? number_of(*value) : *Enum::absent;
    }

    template <class T>
    bool write(Writer& w, const T& value) const {
        const auto number = number_of(value);
        if (!Enum::is_listed(w, number) || (number == Enum::absent && value != T()))
            return w.reject("its enum has no such value, in the version that is written");
        return w.write(stored, number);
    }

    //@ Lookup measure|measured
    template <class T>
    Int measure(const Stream&, const T& value) const {
        return Int::from(number_of(value));
    }
    //@ Lookup
};

template <class Enum, class Number>
Members<Enum, Number> Lookup(Number stored) {
    return {stored};
}

//@ entry_for
/// The entry of a table that has one for each alternative of a variant.
template <class T, std::size_t Size, class Variant>
T entry_for(const T (&table)[Size], const Variant& value) {
    return value.index() < Size ? table[value.index()] : T();
}

//@ Switch
/// A union whose tag is this integer.
template <class Union, class Number>
struct Variants {
    Number stored;

    template <class T>
    bool read(Reader& r, T& value) const {
        const std::size_t start = r.offset();
        typename Number::Value found{};
        if (!stored.get(r, found)) return false;
        typename Union::Tag tag;
        if (!convert(found, tag)) return r.unknown("unknown_tag", start, Union::no_tag, found);
        return Union::read(r, value, tag, start);
    }

    template <class T>
    bool write(Writer& w, const T& value) const {
        constexpr bool may_be_unset = std::is_same_v<std::variant_alternative_t<0, T>, std::monostate>;
        if (value.valueless_by_exception() || (may_be_unset && value.index() == 0))
            return w.reject("it holds no variant");
        return w.write(stored, Union::tag_of(value)) && Union::write(w, value);
    }

    //@ Switch measure|measured
    template <class T>
    Int measure(const Stream&, const T& value) const {
        return Int::from(Union::tag_of(value));
    }
    //@ Switch
};

template <class Union, class Number>
Variants<Union, Number> Switch(Number stored) {
    return {stored};
}
