package: png_image
doc: A PNG image, which the W3C specifies. Compressed data stays bytes.
magic: {hex: 89504e470d0a1a0a}
endian: big
root: Image
types:
  Image: {fields: {chunks: "list<Chunk, rest>"}}
  Chunk:
    fields:
      length: u32
      kind: u32
      body: {type: Body, tag: kind, size: length}
      crc: {type: u32, checksum: {crc32: [kind, body]}}
  Body:
    union: u32
    unknown: Other
    variants:
      Header:
        tag: IHDR
        fields:
          width: u32
          height: u32
          bit_depth: u8
          color_type: ColorType
          compression: &zero {type: u8, const: 0}
          filter: *zero
          is_interlaced: bool
      Palette: {tag: PLTE, fields: {colors: "list<Color, rest>"}}
      Data: {tag: IDAT, fields: {compressed: bytes<rest>}}
      End: {tag: IEND}
      Transparency: {tag: tRNS, type: bytes<rest>, doc: Its form follows the color type.}
      Chromaticities: {tag: cHRM, fields: {white: Point, red: Point, green: Point, blue: Point}}
      Gamma: {tag: gAMA, type: u32, doc: "Times 100,000."}
      Profile: {tag: iCCP, fields: &packed {name: Keyword, method: *zero, compressed: bytes<rest>}}
      StandardRgb: {tag: sRGB, fields: {intent: u8}}
      Text: {tag: tEXt, fields: {name: Keyword, text: {type: bytes<rest>, doc: Latin-1.}}}
      CompressedText: {tag: zTXt, fields: *packed}
      InternationalText:
        tag: iTXt
        fields:
          name: Keyword
          is_compressed: bool
          method: u8
          language: string<nul>
          translated_name: string<nul>
          text: bytes<rest>
      PixelSize: {tag: pHYs, fields: {x: u32, y: u32, is_per_metre: bool}}
      Time: {tag: tIME, fields: {year: u16, month: u8, day: u8, hour: u8, minute: u8, second: u8}}
  Keyword: {alias: bytes<nul>, doc: Latin-1.}
  ColorType: {enum: u8, values: {Grey: 0, Rgb: 2, Indexed: 3, GreyAlpha: 4, RgbAlpha: 6}}
  Color: {fields: {red: u8, green: u8, blue: u8}}
  Point: {fields: {x: u32, y: u32}}
