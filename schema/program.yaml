# A saved program: a graph, with all that a bare graph has no place for.
#
# The file is this header, then the constants' bytes. Those start at the next multiple of
# 64 after the header, and each blob at a multiple of 64 from there, so that a mapped
# file is used without a copy. Padding is zeros, and nothing follows the last blob.

package: opwire_program
doc: The header of a saved program.
imports: [graph.yaml]
magic: OPWP
version: {value: 2, type: u32, oldest: 1} # 2 adds the op Custom, for ops of your own
root: Header

types:
  Header:
    doc: All of a program but the bytes of its constants.
    fields:
      length: {type: u64, doc: The header's bytes from the magic on.}
      sha256: {type: array<u8; 32>, doc: Of the header's bytes after this field.}
      name: string
      max_memory_bytes: optional<u64>
      deterministic: bool
      inputs: list<Declaration>
      outputs: list<string>
      weights: {type: list<Declaration>, doc: Bound by name when the program is loaded.}
      constants: list<Constant>
      blobs: list<Blob>
      graph: Graph

  Declaration:
    doc: The name and the spec of a value that no node produces.
    fields:
      name: string
      dtype: {type: string, doc: Such as float32.}
      shape: list<Dimension>
      role: string

  Dimension:
    doc: The length of an axis.
    union: u8
    variants:
      Fixed: {tag: 0, fields: {length: u64}}
      Symbol: {tag: 1, fields: {name: string}}

  Constant:
    doc: A value that the file holds. Constants with the same bytes share a blob.
    fields:
      declaration: Declaration
      blob: {type: u32, doc: An index into the header's blobs.}

  Blob:
    doc: Little-endian elements in row-major order. Blobs lie in the order listed.
    fields:
      length: u64
      sha256: array<u8; 32>
