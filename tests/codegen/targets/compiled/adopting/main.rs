// `app` and `base` are crates, or else modules of this one.
use std::collections::HashSet;
use std::num::NonZeroU8;

#[cfg(modules)]
mod app;
#[cfg(modules)]
mod base;

#[cfg(modules)]
impl app::Tile {
    #[allow(dead_code)]
    fn width(&self) -> u8 {
        self.size.w
    }
}

fn fault(error: app::DecodeError) -> String {
    format!("{} {} {}", error.kind(), error.offset(), error.path())
}

fn main() {
    // Defaults, records included.
    let tile = app::Tile::default();
    assert_eq!(app::serialize(&tile).unwrap(), b"A\x05\x06\x02\x01\x01\x02");
    assert_eq!(HashSet::from([tile.clone(), tile.clone()]).len(), 1);
    assert_eq!(base::Side::default(), base::Side::Right);
    assert_eq!(std::mem::size_of::<app::Kind>(), 4);

    // An imported type is one type.
    let size: base::Size = base::deserialize(&[7, 8]).unwrap();
    let tile = app::Tile { size, kind: app::Kind::Q40, stride: None };
    assert_eq!(app::hex_encode(&app::serialize(&tile).unwrap()), "4107081e00");
    assert_eq!((app::Kind::Gelu as u8, app::Kind::Gelu2 as u8), (7, 8));

    // Views point into the input. A further root has no magic.
    let data = app::hex_decode("026869 \n FF00").unwrap();
    let note: app::Note = app::deserialize_as(&data).unwrap();
    assert_eq!((note.text, note.weights), ("hi", &[255, 0][..]));
    assert_eq!((note.text.as_ptr(), note.weights.as_ptr()), (data[1..].as_ptr(), data[3..].as_ptr()));
    assert_eq!(app::serialize_as(&note).unwrap(), data);
    assert_eq!(fault(app::deserialize_as::<app::Note>(b"\x02h\xff").unwrap_err()), "invalid_utf8 2 text");

    // Chosen types are checked in both directions, and an unstored field is left out.
    let rank = NonZeroU8::new(9).unwrap();
    let conv = app::Conv { groups: 258, offset: 3, kernel: (4, 5), dims: vec![6], rank, visits: 0 };
    let read = |data: &[u8]| app::deserialize_as::<app::Conv>(data).map_err(fault);
    let data = [2, 1, 3, 0, 4, 5, 1, 6, 9];
    assert_eq!(read(&data).unwrap(), conv);
    assert_eq!(app::serialize_as(&app::Conv { visits: 1, ..conv.clone() }).unwrap(), data);
    assert!(HashSet::from([conv.clone()]).contains(&conv));
    assert!(conv < app::Conv { visits: 1, ..conv.clone() });
    assert_eq!(read(&[2, 1, 255, 255]).unwrap_err(), "out_of_range 2 offset");
    assert_eq!(read(&[2, 1, 3, 0, 4, 5, 0, 0]).unwrap_err(), "out_of_range 7 rank");
    for (path, wide) in [
        ("groups", app::Conv { groups: 65536, ..conv.clone() }),
        ("kernel[1]", app::Conv { kernel: (0, 256), ..conv.clone() }),
        ("dims[0]", app::Conv { dims: vec![256], ..conv.clone() }),
    ] {
        assert_eq!(app::serialize_as(&wide).unwrap_err().path(), path);
    }
}
