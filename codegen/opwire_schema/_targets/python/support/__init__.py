"""What every generated package needs, cut down to what this schema uses.

These import only the standard library and each other. A package that imports another's
types calls its functions with its own reader, writer and JSON walk, so the attributes
of those and of the tables' classes are an interface between versions.
"""
