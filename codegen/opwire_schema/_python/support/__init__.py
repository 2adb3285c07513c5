"""The modules that go into every generated package as they are.

They are ordinary Python, so they are linted and type-checked where they stand. They
may import the standard library and one another, and nothing else.
"""
