package: base
root: Size
types:
  Size: {fields: {w: {type: u8, default: 3}, h: {type: u8, default: 4}}}
