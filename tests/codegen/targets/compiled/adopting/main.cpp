// It is compiled without exceptions, and after a system's header.
#include "app.hpp"

#include <cassert>

#if defined(_WIN32) && !(defined(GetObject) && defined(CreateWindow) && defined(near))
#error a macro of windows.h is gone
#elif !defined(_WIN32) && !(defined(None) && defined(Status) && Always == 2)
#error a macro of X11 is gone
#endif

using Bytes = std::vector<std::uint8_t>;

int main() {
    // Defaults, records included.
    assert(*app::try_serialize(app::Tile{}) == (Bytes{'A', 5, 6, 2, 1, 1, 2}));
    assert(*app::try_serialize_as(app::Window{}) == (Bytes{1, 2, 2, 0, 0, 0, 0, 1, 0}));

    // An imported type is one type.
    const Bytes size{7, 8};
    const app::Tile tile{*base::try_deserialize(size.data(), 2), app::Kind::Q40, std::nullopt};
    const Bytes file = *app::try_serialize(tile);
    assert(file == (Bytes{'A', 7, 8, 30, 0}) && *app::try_deserialize(file.data(), 5) == tile);

    // Errors are results.
    const auto cut = app::try_deserialize(file.data(), 2);
    assert(!cut && cut.error().kind == "truncated" && cut.error().offset == 2);
    assert(cut.error().path == "size.h");
    assert(app::try_serialize(app::Tile{{}, app::Kind(1)}).error().path == "kind");

    // Views point into the input. A further root has no magic.
    const Bytes data{2, 'h', 'i', 255, 0};
    const auto note = app::try_deserialize_as<app::Note>(data.data(), data.size());
    assert(note->text == "hi" && note->weights.size() == 2);
    assert(static_cast<const void*>(note->weights.data()) == &data[3]);
    assert(*app::try_serialize_as(*note) == data);
}
