"""The generated code inside a code base that has its own types, flags and headers."""

import shutil
from pathlib import Path

import pytest

import opwire_schema
from helpers.codecs_for_tests import schema_text
from helpers.drivers import CXX_FLAGS
from helpers.locations import DATA, ROOT
from helpers.outside_tools import need, run

RUSTC = "rustc", "--edition=2021", "-L."
BARE = *CXX_FLAGS, "-fno-exceptions", "-fno-rtti", "main.cpp"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("adopting"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_rust_modules():
    opwire_schema.generate("app.yaml", ".", "rust-module")
    run(*RUSTC, "-Dwarnings", "--cfg=modules", "main.rs")
    run("./main")


@pytest.mark.parametrize("edition", [2018, 2024])
def test_rust_modules_in_a_crate_with_strict_lints(edition):
    opwire_schema.generate("app.yaml", ".", "rust-module")
    Path("lib.rs").write_text(
        "//! Mine.\n#![no_std]\n"
        "#![warn(missing_docs, rust_2018_idioms, unreachable_pub, clippy::pedantic)]\n"
        "pub mod app;\nmod base;\n"
    )
    flags = f"--edition={edition}", "--crate-type=lib", "--emit=metadata", "-Dwarnings"
    run("clippy-driver", *flags, "lib.rs")


def test_a_rust_type_that_would_reorder_the_bytes_is_refused():
    chosen = '{type: "map<u8, u8>", rust: {type: "std::collections::BTreeMap<u8, u8>"}}'
    Path("s.yaml").write_text(schema_text(f"Root: {{fields: {{table: {chosen}}}}}"))
    with pytest.raises(opwire_schema.SchemaError, match="not keep the stored order"):
        opwire_schema.generate("s.yaml", ".", "rust")


def test_rust_crates_which_need_no_std():
    opwire_schema.generate("app.yaml", ".", "rust")
    externs = []
    for name in "base", "app":
        library = "--crate-type=rlib", f"--crate-name={name}", f"{name}-rs/src/lib.rs"
        run(*RUSTC, *externs, *library)
        externs.append(f"--extern={name}")
    run(*RUSTC, *externs, "main.rs")
    run("./main")

    Path("bare.rs").write_text(  # whose handler would clash with that of std
        "#![no_std]\npub use app::deserialize;\n"
        "#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }"
    )
    run(*RUSTC, *externs, "--crate-type=rlib", "--emit=metadata", "bare.rs")


def test_cpp_without_exceptions_after_x11():
    need(Path("/usr/include/X11/Xlib.h").exists(), "Debian's libx11-dev")
    opwire_schema.generate("app.yaml", ".", "cpp")
    run("g++", *BARE, "-include", "X11/Xlib.h", "-o", "main")
    run("./main")


@pytest.mark.external
def test_cpp_after_windows():
    opwire_schema.generate("app.yaml", ".", "cpp")
    run("x86_64-w64-mingw32-g++", *BARE, "-include", "windows.h", "-fsyntax-only")


def test_cpp20_in_clang_which_compiles_members_of_a_vector_at_once():
    types = """
    Root:
      fields:
        body: {type: list<Op>, default: []}
        sizes: {type: list<Size>, default: [{n: 1}]}
    Op: {union: u8, variants: {Nop: 0, If: {tag: 1, fields: {then: Root}}}}
    Size: {fields: {n: u8}}
    """
    Path("s.yaml").write_text(schema_text(types))
    header = opwire_schema.generate("s.yaml", ".", "cpp")
    source = b"bool f(demo_ir::Root a) { return a == demo_ir::Root{}; }"
    flags = "-std=c++20", "-fsyntax-only", "-include", header, "-xc++", "-"
    run("clang++", *CXX_FLAGS, *flags, input=source)


def test_a_new_op_in_the_example_is_one_entry():
    shutil.copytree(ROOT / "examples/rust/src", "src")
    text, last = (ROOT / "examples/rust/graph.yaml").read_text(), "      Argmax:"
    entry = "      Shift: {tag: 200, fields: {by: array<u32; 2>}}\n"
    Path("graph.yaml").write_text(text.replace(last, entry + last))
    opwire_schema.generate("graph.yaml", "src", "rust-module")
    run(*RUSTC, "-Dwarnings", "src/main.rs")

    node = "07000000 c800 01000000 02000000 00000000 00000000 00"
    Path("in").write_bytes(bytes.fromhex(f"01000000 {node}"))
    assert run("./main", "in", "out").startswith(b"1 nodes")
    assert Path("out").read_bytes() == Path("in").read_bytes()
    said = run("./main", DATA / "graph/smollm2-135m.graph", "out")
    assert said == b"633 nodes, with queries of 576 floats\n"


def test_old_cpp_never_fills_a_new_field_or_picks_a_new_variant():
    Path("s.yaml").write_text("""
        package: s
        root: Op
        version: {value: 2, oldest: 1}
        types:
          Op:
            union: u8
            variants:
              Newer: 1
              Last: {tag: 2, fields: {a: u8, new: {type: u8, since: 2, default: 7}}}
              First: {tag: 3, fields: {new: {type: u8, since: 2, default: 7}, a: u8}}
          Signed: {union: i8, variants: {Below: -1, Zero: 0}}
        """)
    header = opwire_schema.generate("s.yaml", ".", "cpp")
    source = """
        template <class T, class = void> constexpr bool takes_one = false;
        template <class T> constexpr bool takes_one<T, decltype(void(T{1}))> = true;
        static_assert(takes_one<s::Last> && s::Last{1}.a == 1 && s::Last{1}.new_ == 7);
        static_assert(!takes_one<s::First>);
        static_assert(std::holds_alternative<std::monostate>(s::Op{}));
        static_assert(std::holds_alternative<s::Zero>(s::Signed{}));
    """
    flags = "-std=c++17", "-fsyntax-only", "-include", header, "-xc++", "-"
    run("g++", *flags, input=source.encode())
