"""Names of addresses in really loaded programs, against nm, readelf, addr2line and c++filt."""

import collections
import re
import shutil

import pytest

from support.programs import BUILD, events, fixture, pagein, require, run

Answer = collections.namedtuple("Answer", "function variable section line")
Symbol = collections.namedtuple("Symbol", "address size kind name")

LINKS = {
    "pie": ["-pie"],
    "no-pie": ["-no-pie"],
    "static": ["-static"],
    "static-pie": ["-static-pie"],
    "32-bit": ["-m32"],
    "one-code-segment": ["-Wl,-z,noseparate-code"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld"],
    "lld-no-pie": ["-fuse-ld=lld", "-no-pie"],
    "lld-32-bit": ["-fuse-ld=lld", "-m32"],
    "lld-with-holes": ["-fuse-ld=lld", "-Wl,-z,max-page-size=65536"],
    "bfd-with-holes": ["-Wl,-z,max-page-size=2097152"],
}


def ask(lines):
    return run(BUILD / "tests/name_addresses", input="\n".join(lines) + "\n").stdout.splitlines()


def symbols_of(path, *options):
    rows = [line.split() for line in run("nm", "-S", "--defined-only", *options, path)
            .stdout.splitlines()]
    return [Symbol(int(row[0], 16), int(row[1], 16), row[2], row[3].split("@")[0])
            for row in rows if len(row) == 4]


def sections_of(path):
    return re.findall(r"\] (\S+) +\S+ +([0-9a-f]+) [0-9a-f]+ ([0-9a-f]+) \w\w +W?A",
                      run("readelf", "-SW", path).stdout)


class Loaded:
    def __init__(self, program):
        main, fopen, *lines = run(program).stdout.splitlines()
        self.main, self.fopen = int(main, 16), int(fopen, 16)
        rows = [line.split(None, 5) + ["-"] for line in lines]
        self.paths = {row[5] for row in rows}
        self.maps = [f"map {row[0].replace('-', ' ')} {row[1]} {row[2]} {row[5]}" for row in rows]

    def name(self, addresses, first=()):
        questions = [*self.maps, *first, *(f"name {address:x}" for address in addresses)]
        return [Answer(*line.split(" ", 3)) for line in ask(questions)]


def bias_of(symbols, name, address):
    return address - next(symbol.address for symbol in symbols if symbol.name == name)


def check_symbols(loaded, symbols, bias):
    """The first and last byte of each symbol have the name of a symbol that covers them."""
    addresses = [symbol.address + offset for symbol in symbols for offset in (0, symbol.size - 1)]
    by_name = collections.defaultdict(list)
    for symbol in symbols:
        by_name[symbol.name].append(range(symbol.address, symbol.address + symbol.size))
    for address, answer in zip(addresses, loaded.name(bias + each for each in addresses),
                               strict=True):
        name = answer.variable if answer.function == "-" else answer.function
        assert any(address in span for span in by_name[name]), (hex(address), answer)


def without_thread_locals(path, symbols):
    local = re.findall(r" TLS .* ([^\s@]+)\S*$", run("readelf", "-sW", path).stdout, re.M)
    return [symbol for symbol in symbols if symbol.name not in local]


@pytest.mark.parametrize("link", LINKS)
def test_symbols_sections_and_lines_match_binutils(link):
    if "lld" in link:
        require("ld.lld")
    program = fixture("show_maps", *LINKS[link])
    loaded = Loaded(program)
    symbols = without_thread_locals(program, symbols_of(program))
    bias = bias_of(symbols, "main", loaded.main)
    assert {"in_rodata", "in_relro", "in_data", "far_in_bss"} <= {each.name for each in symbols}
    check_symbols(loaded, symbols, bias)

    sections = [(name, int(address, 16) + offset) for name, address, size in sections_of(program)
                if name != ".tbss" and int(size, 16) for offset in (0, int(size, 16) - 1)]
    assert len(sections) > 20
    assert [answer.section for answer in loaded.name(bias + address for _, address in sections)] \
        == [name for name, _ in sections]

    main = next(symbol for symbol in symbols if symbol.name == "main")
    addresses = range(main.address, main.address + main.size)
    wanted = run("addr2line", "-e", program, *map(hex, addresses)).stdout.splitlines()
    assert [answer.line for answer in loaded.name(bias + address for address in addresses)] \
        == [line.split(" (discriminator")[0] for line in wanted]


@pytest.mark.parametrize("link", ["bfd", "gold", "lld"])
def test_a_library_is_placed_as_the_loader_maps_it(link):
    """The loader maps a whole library at once, and then each later segment over that."""
    require(f"ld.{link}")
    library = fixture("show_maps", "-shared", "-fPIC", f"-fuse-ld={link}")
    run("gcc", library, "-o", "program")
    main = int(pagein("record", "-o", "run.pagein", "--", "./program").stdout.split()[0], 16)
    bias = bias_of(symbols_of(library), "main", main)
    sections = {name: range(int(address, 16), int(address, 16) + int(size, 16))
                for name, address, size in sections_of(library)}
    rows = [row for row in events("run.pagein") if row["mapping"] == str(library)]
    assert any(row["section"] and row["access"] == "write" for row in rows)
    for row in rows:
        address = int(row["address"], 16) - bias
        assert row["section"] == next(
            (name for name, span in sections.items() if address in span), "")


def test_the_c_library_has_its_exported_names():
    loaded = Loaded(fixture("show_maps", "-pie"))
    libc = next(path for path in loaded.paths if "/libc.so" in path)
    symbols = symbols_of(libc, "-D")
    bias = bias_of(symbols, "fopen", loaded.fopen)
    wanted = [symbol for symbol in symbols
              if symbol.name in ("malloc", "free", "printf", "getpid", "qsort", "environ")]
    answers = loaded.name(bias + symbol.address for symbol in wanted)
    assert len(wanted) == 6
    for symbol, answer in zip(wanted, answers):
        assert symbol.name in (answer.function, answer.variable)


def test_a_stripped_program_has_sections_and_exported_names_only():
    program = fixture("show_maps", "-s", "-Wl,--export-dynamic-symbol=main")
    loaded = Loaded(program)
    size = next(symbol.size for symbol in symbols_of(program, "-D") if symbol.name == "main")
    assert loaded.name([loaded.main + size - 1, loaded.main - 1]) == [
        ("main", "-", ".text", "-:0"), ("-", "-", ".text", "-:0")]


@pytest.mark.parametrize("asked_before", [False, True])
def test_a_binary_that_is_cut_while_open_harms_nobody(tmp_path, asked_before):
    program = shutil.copy(fixture("show_maps", "-pie"), tmp_path)
    loaded = Loaded(program)
    start = loaded.main + bias_of(symbols_of(program), "main", 0) + next(
        symbol.address for symbol in symbols_of(program) if symbol.name == "_start")
    first = [f"name {loaded.main:x}"] * asked_before + [f"truncate {program}"]
    assert loaded.name([start], first)[-1].function == ("_start" if asked_before else "-")


def test_demangling_matches_cxxfilt():
    library = run("gcc", "-print-file-name=libstdc++.so.6").stdout.strip()
    names = [symbol.name for symbol in symbols_of(library, "-D")] + [
        "_ZN4core3fmt5write17h0123456789abcdefE", "_RNvCs1234_7mycrate4main", "_Z3foov.cold",
        "_Z", "_R", "_Zfoo", "main", "_Z1fIiEvT_.isra.0"]
    assert len(names) > 1000
    assert ask(f"demangle {name}" for name in names) \
        == run("c++filt", "--no-verbose", input="\n".join(names)).stdout.splitlines()


def test_a_name_that_expands_exponentially_stays_mangled():
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z1f1pIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    short = name[:10 + 10 * 3]
    assert ask([f"demangle {short}"])[0].startswith("f(p<int, int>, p<p<int, int>, p<int, int> >")
    assert ask([f"demangle {name}"]) == [name]
