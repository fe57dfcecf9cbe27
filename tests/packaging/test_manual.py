"""Every program explains itself, and its man page and completions say the same."""

import functools
import re
import shlex
from pathlib import Path

import pytest

from support.programs import BUILD, ROOT, pagein, require, run
from support.shells import complete

SHARES = [path for path in (BUILD / "packaging").iterdir() if (path / "man").exists()]
PROGRAMS = sorted(path.name for path in (BUILD / "bin").iterdir())
SUBCOMMANDS = sorted(path.stem[4:].replace("_", "-") for path in ROOT.glob("cli/*/cmd_*.c"))
# These have a help of their own.
ACTIONS = ["huge advise", "huge run", "huge show", "prefetch make", "prefetch run"]
COMMANDS = PROGRAMS + [f"pagein {name}" for name in SUBCOMMANDS + ACTIONS]
VERSION = re.search(r"project\(pagein VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]

both_shells = pytest.mark.parametrize("shell", ["bash", "zsh"])


def call(command, *arguments, **options):
    program, *words = command.split()
    return run(BUILD / "bin" / program, *words, *arguments, **options)


@functools.cache
def help_of(command):
    if command == "pagein tool":
        text = run("valgrind", "--tool=pagein", "--help").stdout
        return text.split("user options for pagein:")[1].split("Extra options")[0]
    return call(command, "--help").stdout


def options_in(text):
    return set(re.findall(r"(?m)^ +(?:-\w, )?(--[a-z0-9-]+)", re.split("Examples?:", text)[0]))


def examples_of(command):
    found = re.search(r"Examples?:\n((?:  .*\n)+)", help_of(command))
    assert found, f"{command} --help has no examples"
    return [line.strip() for line in found[1].splitlines()]


def man_page(command):
    name = command.replace(" ", "-")
    [path] = [path for share in SHARES for path in share.glob(f"man/man1/{name}.1")]
    assert run(require("mandoc"), "-Tlint", "-Wwarning", path).stdout == ""
    return re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=900", path).stdout)


def test_every_command_has_a_version():
    for command in COMMANDS:
        assert call(command, "--version").stdout == f"{command.split()[0]} {VERSION}\n"
    sender = BUILD / "libexec/pagein/pagein-sender"
    assert run(sender, "--version").stdout == f"pagein-sender {VERSION}\n"
    assert f"pagein {VERSION}" in help_of("pagein tool")


def test_help_takes_a_command():
    assert pagein("help", "report").stdout == help_of("pagein report")
    assert "unknown command 'reprot'" in pagein("help", "reprot", status=2).stderr


def test_examples_use_only_options_that_exist():
    checked = 0
    for command in COMMANDS:
        for line in "\n".join(examples_of(command)).replace("\\\n", "").splitlines():
            words = shlex.split(line, comments=True)
            words = words[words[:1] == ["sudo"]:]
            name = max((c for c in COMMANDS if words[:len(c.split())] == c.split()), default=None)
            own = words[:words.index("--")] if "--" in words else words
            used = {word.split("=")[0] for word in own if word.startswith("--")}
            assert not name or used <= options_in(help_of(name)), line
            checked += bool(name and used)
    assert checked >= len(SUBCOMMANDS)


@pytest.mark.parametrize("command", COMMANDS + ["pagein tool"])
def test_the_man_page_has_all_of_the_help(command):
    page = man_page(command)
    assert options_in(page.split("\nOPTIONS\n")[1].replace("\nEXAMPLES", "Examples:")) == \
        options_in(help_of(command)) != set()
    assert all(line in page for line in examples_of(command))
    words = functools.partial(re.findall, r"[a-z0-9]+")
    headings = {"usage", "application", "options", "example"}
    assert set(words(help_of(command).lower())) - headings <= set(words(page.lower()))


def test_there_is_a_page_for_each_command_and_no_other():
    pages = {path.stem for share in SHARES for path in share.glob("man/man1/*")}
    assert pages == {command.replace(" ", "-") for command in COMMANDS + ["pagein tool"]}


def test_written_prose_is_in_its_page_and_refers_to_pages_that_exist():
    names = {command.replace(" ", "-") for command in COMMANDS + ["pagein tool"]}
    for path in ROOT.glob("packaging/man/*.roff"):
        page = man_page(path.stem)
        assert all(f"\n{title}\n" in page for title in re.findall(r"\.SH (.*)", path.read_text()))
        assert set(re.findall(r"(pagein[a-z-]*)\(1\)", page)) <= names


@both_shells
def test_a_shell_offers_every_command_and_option(shell):
    offered = complete(shell, SHARES, ["pagein "] + [f"{command} --" for command in COMMANDS])
    assert offered["pagein "] == set(SUBCOMMANDS)
    for command in COMMANDS:
        assert offered[f"{command} --"] == options_in(help_of(command)), command


@both_shells
def test_a_shell_offers_what_each_place_takes(shell):
    Path("a.pagein").touch()
    Path("a-folder").mkdir()
    expected = {
        "pagein repo": {"report"},
        "pagein key ": {"list", "add", "revoke"},
        "pagein key add web1 --se": {"--send"},
        "pagein report a": {"a.pagein", "a-folder"},
        "pagein report --sysroot a": {"a-folder"},
        "pagein report a.pagein --by st": {"stack"},
        "pagein report --by fi": {"file", "finding"},
        "pagein report --format ": {"text", "json", "markdown", "html"},
        "pagein diff --format=m": {"markdown"},
        "pagein check --format h": {"html"},
        "pagein dump --format ": {"text", "csv", "jsonl"},
        "pagein dump --format=j": {"jsonl"},
        "pagein export --count m": {"minor", "major"},
        "pagein order --linker ": {"lld", "gold", "bfd", "mold", "bolt"},
        "pagein order --binary app -o a.": {"a.pagein"},
        "pagein runs --label ": set(),
        "pagein runs --label report a": {"a"},
        "pagein record -o x -- sha256s": {"sha256sum"},
        "pagein record --host=lab:7 sha256s": {"sha256sum"},
        "pagein record -- ls --almost-a": {"--almost-all"},
        "pagein huge run --report sha256s": {"sha256sum"},
        "pagein huge advise a.": {"a.pagein"},
        "pagein footprint a.": {"a.pagein"},
        "pagein footprint a.pagein --check -- sha256s": {"sha256sum"},
        "pagein-probe --mode tr": {"tracepoints"},
        "pagein-viewer --view ph": {"physical"},
    }
    assert complete(shell, SHARES, list(expected)) == expected


def test_every_choice_that_is_offered_is_accepted():
    recording = ROOT / "tests/samples/version-1.pagein"
    for command, option, rest in [
        ("pagein report", "--by", [recording]),
        ("pagein dump", "--format", [recording]),
        ("pagein export", "--format", [recording, "-o", "out"]),
        ("pagein order", "--linker", [recording, "--binary", "missing", "-o", "out"]),
    ]:
        line = f"{command} {option} "
        choices = complete("bash", SHARES, [line])[line]
        assert choices
        call(command, option, "no-such", *rest, status=2)
        for choice in choices:
            assert call(command, option, choice, *rest, status=None).returncode in (0, 1), choice


def test_every_link_in_the_guides_leads_somewhere_and_every_page_is_linked():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
                for title in re.findall(r"(?m)^#+ (.*)", page.read_text())}

    linked = set()
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]:
        for name, anchor in re.findall(r"]\(([^#):]*)#?([^):]*)\)", page.read_text()):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page, name)
            assert not anchor or anchor in anchors(target), (page, name, anchor)
            linked.add(target)
    assert {path for path in ROOT.glob("docs/**/*") if path.is_file()} <= linked
