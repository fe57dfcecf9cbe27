"""What docs/architecture.md tells a newcomer is true of the tree."""

import json
import re
from pathlib import Path

from support.programs import BUILD, ROOT, run
from support.sample_runs import touch_run

PAGE = (ROOT / "docs/architecture.md").read_text()


def test_every_path_exists_and_every_library_has_a_row():
    named = set(re.findall(r"`((?:lib|agent|probe|server|viewer|cli|preload|tests)/[a-z_/.]*)`",
                           PAGE))
    assert [path for path in named if not (ROOT / path).exists()] == []
    assert {f"lib/{folder.name}/" for folder in (ROOT / "lib").iterdir()} <= named


def test_its_report_is_one_file():
    """The file takes the place of another command's in the build's own commands."""
    Path("cmd_kinds.c").write_text(re.search(r"(?s)```c\n(.*?)```", PAGE)[1])
    commands = run("ninja", "-C", BUILD, "-t", "commands", "pagein").stdout.splitlines()
    compiling, = (line for line in commands if line.endswith("/cmd_modules.c"))
    old, here = re.search(r" -o (\S+)", compiling)[1], Path.cwd()
    compiling = compiling.split(" -MD ")[0] + \
        f" -Dcli_kinds=cli_modules -c {here}/cmd_kinds.c -o {here}/kinds.o"
    linking = commands[-1].replace(old, f"{here}/kinds.o")
    linking = linking.replace("-o libexec/pagein/", f"-o {here}/")
    run("sh", "-ec", f"{compiling}\n{linking}", cwd=BUILD)
    touch_run().save("run")
    assert json.loads(run("./pagein", "kinds", "run", "--json", "--from", "ready").stdout) == \
        [{"count": 5, "kind": "touch"}, {"count": 1, "kind": "dirty"}]
