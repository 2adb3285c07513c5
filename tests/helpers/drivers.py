"""Build one program around the codecs of several schemas, in Rust or in C++.

It reads lines of `SCHEMA LENIENT HEX`. It prints the file rewritten in its own version,
or the error's kind, offset and path. With `v` for LENIENT it prints the bytes of value
number HEX, which is in its source.
"""

from typing import NamedTuple

import opwire_schema
from helpers.outside_tools import run
from opwire_schema._language import load_schema
from opwire_schema._targets.cpp import header
from opwire_schema._targets.rust import crate

CXX_FLAGS = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


class Subject(NamedTuple):
    file: object
    values: tuple = ()  # in the JSON form, each with the version to write, or None
    coded_for: object = None  # the earlier schema that the values' code was written for
    root: str = ""  # a further root, of a file that an earlier subject has too


RUST_MAIN = """
#![allow(deprecated)]
#![deny(unused, nonstandard_style)]
macro_rules! codec {
    ($krate:ident, $how:expr, $hex:expr, $version_of:expr, $serialize:expr,
     $values:expr) => {{
        let data = $krate::hex_decode($hex).unwrap();
        let read = match $how {
            "v" => Ok($values.swap_remove(data[0].into())),
            "0" => $krate::deserialize(&data).map(|v| (v, $version_of(&data))),
            _ => $krate::deserialize_lenient(&data).map(|v| (v, $version_of(&data))),
        };
        match read.map(|(value, version)| $serialize(&value, version)) {
            Ok(Ok(bytes)) => $krate::hex_encode(&bytes),
            Ok(Err(error)) => format!("unwritable {}", error.path()),
            Err(e) => format!("{} {} {}", e.kind(), e.offset(), e.path()),
        }
    }};
}
FUNCTIONS
fn answer() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let words: Vec<&str> = line.split(' ').collect();
        println!("{}", [LIST][words[0].parse::<usize>().unwrap()](words[1], words[2]));
    }
}

fn main() {
    std::thread::spawn(answer).join().unwrap(); // whose stack has 2 MiB
}
"""
RUST_ROOT = """
fn codec{index}(_: &str, hex: &str) -> String {{
    use {name} as t;
    let value: t::{root} = t::deserialize_as(&t::hex_decode(hex).unwrap()).unwrap();
    t::hex_encode(&t::serialize_as(&value).unwrap())
}}
"""


def values_in(target, subject):
    schema = load_schema(subject.coded_for or subject.file)
    plan, newest = target.plan_of(schema), schema.version.value if schema.version else 0
    return [
        (plan.value(plan.root.shape, form, "t::"), newest if n is None else n)
        for form, n in subject.values
    ]


def in_rust(folder, subjects):
    functions = []
    for index, subject in enumerate(subjects):
        schema = load_schema(subject.file)
        name = schema.package
        if subject.root:
            functions.append(
                RUST_ROOT.format(index=index, name=name, root=subject.root)
            )
            continue
        opwire_schema.generate(subject.file, folder, "rust-module")
        values = ", ".join(f"({v}, {n})" for v, n in values_in(crate, subject))
        ends = "|_| 0, |v, _| t::serialize(v)"
        if schema.version:
            ends = "|d| t::version_of(d).unwrap(), t::serialize_version"
        functions.append(
            f"mod {name};\nfn codec{index}(how: &str, hex: &str) -> String {{"
            f" use {name} as t; codec!(t, how, hex, {ends}, vec![{values}]) }}"
        )
    listed = ", ".join(f"codec{index}" for index in range(len(subjects)))
    main = RUST_MAIN.replace("LIST", listed).replace("FUNCTIONS", "\n".join(functions))
    (folder / "main.rs").write_text(main)
    run("rustc", "--edition=2021", "main.rs", "-o", "driver", cwd=folder)
    return folder / "driver"


CPP_MAIN = """
#include <iostream>
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
using Data = std::vector<std::uint8_t>;

template <class DecodeError, class EncodeError, class Work>
void show(Work work) {
    const char* digits = "0123456789abcdef";
    try {
        for (int byte : work()) std::cout << digits[byte / 16] << digits[byte % 16];
    } catch (const DecodeError& error) {
        std::cout << error.kind << ' ' << error.offset << ' ' << error.path;
    } catch (const EncodeError& error) {
        std::cout << "unwritable " << error.path;
    }
    std::cout << '\\n';
}
FUNCTIONS
int main() {
    void (*codecs[])(char, const Data&) = {LIST};
    std::string hex;
    char how;
    for (int index; std::cin >> index >> how && std::getline(std::cin, hex);) {
        Data data((hex.size() - 1) / 2);
        for (std::size_t i = 0; i < data.size(); i++)
            data[i] = std::stoi(hex.substr(1 + 2 * i, 2), 0, 16);
        codecs[index](how, data);
    }
}
"""
CPP_CODEC = """
void codec{index}(char how, const Data& data) {{
    namespace t = {name};
    namespace detail = t::detail;
    show<t::DecodeError, t::EncodeError>([&] {{
        if (how == 'v') switch (data[0]) {{ {cases} default: std::abort(); }}
        const auto value = t::deserialize(data.data(), data.size(), how == '1');
        return t::serialize(value{version});
    }});
}}
"""
CPP_ROOT = """
void codec{index}(char, const Data& data) {{
    namespace t = {name};
    show<t::DecodeError, t::EncodeError>([&] {{
        return t::serialize_as(t::deserialize_as<t::{root}>(data.data(), data.size()));
    }});
}}
"""


def in_cpp(folder, subjects, sanitizers=SANITIZERS):
    headers, functions = [], []
    for index, subject in enumerate(subjects):
        schema = load_schema(subject.file)
        if root := subject.root:
            functions.append(
                CPP_ROOT.format(index=index, name=schema.package, root=root)
            )
            continue
        headers.append(opwire_schema.generate(subject.file, folder, "cpp"))
        has_version = bool(schema.version)
        cases = "".join(
            f"case {i}: return t::serialize({value}{f', {n}' * has_version});\n"
            for i, (value, n) in enumerate(values_in(header, subject))
        )
        version = ", t::version_of(data.data(), data.size())" * has_version
        fields = {"name": schema.package, "cases": cases, "version": version}
        functions.append(CPP_CODEC.format(index=index, **fields))
    listed = ", ".join(f"codec{index}" for index in range(len(subjects)))
    main = CPP_MAIN.replace("LIST", listed).replace("FUNCTIONS", "".join(functions))
    includes = "".join(f'#include "{path.name}"\n' for path in headers)
    (folder / "main.cpp").write_text(includes + main)
    run("g++", *CXX_FLAGS, *sanitizers, "main.cpp", "-o", "driver", cwd=folder)
    return folder / "driver"


def answers(driver, cases):
    """For each `(schema, how, data)`, the line that the driver prints."""
    lines = "".join(f"{index} {how} {data.hex()}\n" for index, how, data in cases)
    return run(str(driver), input=lines.encode()).decode().split("\n")[:-1]


def in_python(ir, data, lenient):
    """The line that a driver should print."""
    try:
        value = ir.deserialize(data, lenient=lenient)
        options = {"version": ir.version_of(data)} if hasattr(ir, "version_of") else {}
        return ir.serialize(value, **options).hex()
    except ir.DecodeError as error:
        return f"{error.kind} {error.offset} {error.path}"
    except ir.EncodeError as error:
        return f"unwritable {error.path}"
