package: base
root: Size
rust: {derive: [Default]}
types:
  Size: {fields: {w: {type: u8, default: 3}, h: {type: u8, default: 4}}}
  Side: {enum: u8, values: {Left: 0, Right: {value: 1, rust: {attributes: [default]}}}}
  Unit: {enum: u8, values: {Pixel: 0}}
