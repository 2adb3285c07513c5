"""The modules that are the same in every generated package.

They import only the standard library and one another. A package that imports another's
types calls its functions with its own reader, writer and JSON walk, so the attributes
of those and of the tables' classes are an interface between versions.
"""
