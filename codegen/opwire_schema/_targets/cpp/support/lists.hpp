//@ read_item|append
template <class Item, class Items>
bool read_item(Reader& r, const Item& item, Items& items, std::size_t index) {
    if constexpr (std::is_same_v<Items, std::vector<bool>>) {  // which has no references
        bool value = false;
        return r.read(item, value) ? (items[index] = value, true) : r.in_item(index);
    } else {
        return r.read(item, items[index]) || r.in_item(index);
    }
}

//@ append|read_growing
template <class Item, class T>
bool append(Reader& r, const Item& item, std::vector<T>& items) {
    items.emplace_back();
    return read_item(r, item, items, items.size() - 1);
}

/// Reads `count` items, or for the `Rest` as many as remain, into a list that grows.
template <class Length, class Item, class T>
bool read_growing(Reader& r, const Item& item, std::size_t count, std::vector<T>& items) {
    items.clear();  // of a default
    while (std::is_same_v<Length, Rest> ? r.left() > 0 : items.size() < count)
        if (!append(r, item, items)) return false;
    return true;
}

//@ write_items
template <class Item, class Items>
bool write_items(Writer& w, const Item& item, const Items& items) {
    for (std::size_t i = 0, count = items.size(); i < count; i++)
        if (!w.write(item, items[i])) return w.in_item(i);
    return true;
}

//@ List
/// A list is made at its full size and never grows. To grow, it would have to move its items, and
/// the move of a large `std::variant` takes longer to compile than all the rest of a reader.
template <class Item, class Length>
struct List {
    Item item;
    Length length;

    template <class T>
    bool read(Reader& r, std::vector<T>& items) const {
        std::size_t count = 0;
        if (!r.read_count(length, count)) return false;
        if ((r.is_probing || count > r.budget / sizeof(T)) && !probe<T>(r, count)) return false;
        if (!r.is_probing) {
            r.budget -= count * sizeof(T);
            items = std::vector<T>(count);
            for (std::size_t i = 0; i < count; i++)
                if (!read_item(r, item, items, i)) return false;
        }
        //@ List measure|measured
        r.last_count = count;
        //@ List
        return true;
    }

    /// Proves a count by reading its items without keeping them. The budget then covers them, and
    /// all the lists inside them, so nothing is read more than twice.
    template <class T>
    [[gnu::cold, gnu::noinline]] bool probe(Reader& r, std::size_t count) const {
        const std::uint8_t* start = r.at;
        const bool was_probing = std::exchange(r.is_probing, true);
        //@ List Units
        const std::size_t empty_items = r.empty_items;
        //@ List
        for (std::size_t i = 0; i < count; i++)
            if (T scratch{}; !r.read(item, scratch)) return r.in_item(i);
        r.budget += count * sizeof(T);
        if (was_probing) return true;
        //@ List Units
        r.empty_items = empty_items;
        //@ List
        return r.is_probing = false, r.at = start, true;
    }

    template <class T>
    bool write(Writer& w, const std::vector<T>& items) const {
        return w.write(length, items.size()) && write_items(w, item, items);
    }

    //@ List measure|measured
    template <class T>
    Int measure(const Stream& stream, const T& items) const {
        return Int::from(stream.last_count.value_or(items.size()));
    }
    //@ List
};

template <class Item, class Length>
List(Item, Length) -> List<Item, Length>;

//@ Remaining
/// A list of as many items as remain.
template <class Item>
struct Remaining {
    Item item;
    Rest length;

    template <class T>
    bool read(Reader& r, std::vector<T>& items) const {
        return read_growing<Rest>(r, item, 0, items);
    }

    template <class T>
    bool write(Writer& w, const std::vector<T>& items) const {
        return write_items(w, item, items);
    }

    //@ Remaining measure|measured
    template <class T>
    Int measure(const Stream&, const T& items) const {
        return Int::from(items.size());
    }
    //@ Remaining
};

template <class Item>
Remaining(Item, Rest) -> Remaining<Item>;

//@ Units
/// A list whose items may take no bytes, so that the size of the data cannot bound them.
template <class Item, class Length>
struct Units {
    static constexpr std::size_t most = 1000000;  // in a file
    Item item;
    Length length;

    template <class T>
    bool read(Reader& r, std::vector<T>& items) const {
        std::size_t start = r.offset(), count = 0;
        if (!r.read_length(length, count)) return false;
        if (count > most - r.empty_items)
            return r.refuse("too_many_items", start, "too many items take no bytes");
        r.empty_items += count;
        return read_growing<Length>(r, item, count, items);
    }

    template <class T>
    bool write(Writer& w, const std::vector<T>& items) const {
        if (!w.write(length, items.size())) return false;
        if ((w.empty_items += items.size()) > most) return w.reject("too many items take no bytes");
        return write_items(w, item, items);
    }

    //@ Units measure|measured
    template <class T>
    Int measure(const Stream&, const T& items) const {
        return Int::from(items.size());
    }
    //@ Units
};

template <class Item, class Length>
Units(Item, Length) -> Units<Item, Length>;

//@ Weighted
/// A list of variants, each of which takes some places in its count: at most so many.
template <class Union, class Item, class Length>
struct WeightedList {
    Item item;
    Length length;
    std::size_t most;

    template <class T>
    bool read(Reader& r, std::vector<T>& items) const {
        std::size_t count = 0;
        if (!r.read_count(length, count, most)) return false;
        for (items.clear(); count; count -= Union::takes(items.back())) {
            if (!append(r, item, items)) return false;
            if (Union::takes(items.back()) > count)
                return r.refuse("invalid_length", r.offset(), "its last item passes the count");
        }
        return true;
    }

    template <class T>
    static std::size_t places(const std::vector<T>& items) {
        std::size_t count = 0;
        for (const T& each : items) count += Union::takes(each);
        return count;
    }

    template <class T>
    bool write(Writer& w, const std::vector<T>& items) const {
        return w.write(length, places(items)) && write_items(w, item, items);
    }

    //@ Weighted measure|measured
    template <class T>
    Int measure(const Stream&, const T& items) const {
        return Int::from(places(items));
    }
    //@ Weighted
};

template <class Union, class Item, class Length>
WeightedList<Union, Item, Length> Weighted(Item item, Length length, std::size_t most) {
    return {item, length, most};
}

//@ Until
/// A list that is closed by the variant `last`, which is not among its items.
template <class Item, class T>
struct Until {
    Item item;
    T last;

    bool read(Reader& r, std::vector<T>& items) const {
        for (items.clear(); append(r, item, items);)
            if (items.back().index() == last.index()) return items.pop_back(), true;
        return false;
    }

    bool write(Writer& w, const std::vector<T>& items) const {
        for (std::size_t i = 0; i < items.size(); i++) {
            const bool is_last = items[i].index() == last.index();
            if (is_last ? w.reject("it would end the list early; leave it out") : w.write(item, items[i]))
                continue;
            return w.in_item(i);
        }
        return w.write(item, last);
    }

    //@ Until measure|measured
    Int measure(const Stream&, const std::vector<T>& items) const { return Int::from(items.size()); }
    //@ Until
};

template <class Item, class T>
Until(Item, T) -> Until<Item, T>;

//@ Array
template <class Item>
struct Array {
    Item item;
    std::size_t count;

    template <class T>
    bool read(Reader& r, T& items) const {
        for (std::size_t i = 0; i < items.size(); i++)
            if (!read_item(r, item, items, i)) return false;
        return true;
    }

    template <class T>
    bool write(Writer& w, const T& items) const {
        return write_items(w, item, items);
    }

    //@ Array measure|measured
    template <class T>
    Int measure(const Stream&, const T& items) const {
        return Int::from(items.size());
    }
    //@ Array
};

template <class Item>
Array(Item, std::size_t) -> Array<Item>;

//@ Map
/// Pairs in their order, with no key repeated.
template <class Key, class Item, class Length>
struct Map {
    Key key;
    Item item;
    Length length;

    template <class K>
    struct Entry {
        const Map& map;
        mutable std::set<K> keys{};

        template <class T>
        bool read(Reader& r, std::pair<K, T>& pair) const {
            const std::size_t start = r.offset();
            if (!r.field("key", map.key, pair.first)) return false;
            if (keys.insert(pair.first).second) return r.field("value", map.item, pair.second);
            return r.refuse("repeated_key", start, "the key is repeated") || r.in_field("key");
        }

        template <class T>
        bool write(Writer& w, const std::pair<K, T>& pair) const {
            if (!keys.insert(pair.first).second) return w.reject("its key is repeated");
            return w.field("key", map.key, pair.first) && w.field("value", map.item, pair.second);
        }
    };

    template <class K, class T>
    bool read(Reader& r, std::vector<std::pair<K, T>>& pairs) const {
        std::size_t count = 0;
        return r.read_count(length, count) && read_growing<Length>(r, Entry<K>{*this}, count, pairs);
    }

    template <class K, class T>
    bool write(Writer& w, const std::vector<std::pair<K, T>>& pairs) const {
        return w.write(length, pairs.size()) && write_items(w, Entry<K>{*this}, pairs);
    }

    //@ Map measure|measured
    template <class T>
    Int measure(const Stream&, const T& items) const {
        return Int::from(items.size());
    }
    //@ Map
};

template <class Key, class Item, class Length>
Map(Key, Item, Length) -> Map<Key, Item, Length>;
