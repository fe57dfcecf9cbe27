"""A tool and a sender of different builds refuse each other. Here the ring's version is spoiled."""

import shutil
from pathlib import Path

from support.programs import events, run
from support.tool import TOOL, TOOL_FOLDER, start_paused


def test_a_sender_of_another_build_refuses_the_run(monkeypatch):
    folder = Path("libexec").resolve()
    folder.mkdir()
    for path in TOOL_FOLDER.iterdir():
        if path.name == "pagein-amd64-linux":
            shutil.copy(path, folder)
        elif path.name != "pagein-sender":
            (folder / path.name).symlink_to(path)
    sender = folder / "pagein-sender"
    sender.write_text(f"""#!/bin/sh
        printf 'version0' 1<>"/proc/$$/fd/${{2#--ring=}}"
        exec '{TOOL_FOLDER}/pagein-sender' "$@"
        """)
    sender.chmod(0o755)
    monkeypatch.setenv("VALGRIND_LIB", str(folder))
    result = run(*TOOL, "--pagein-out=run.pagein", "echo", "ran", status=1)
    assert "different builds; install pagein again" in result.stderr
    assert result.stdout == "" and not Path("run.pagein").exists()


def test_a_tool_that_was_replaced_before_an_exec_lets_the_program_run():
    process, pid = start_paused(*TOOL, "--pagein-out=run.pagein", "--trace-children=yes",
                                "sh", "-c", "echo $$; read line; exec /bin/echo ran")
    (ring,) = (path for path in Path(f"/proc/{pid}/fd").iterdir()
               if "pagein-ring" in str(path.readlink()))
    with ring.open("r+b") as file:
        file.write(b"version0")
    output, messages = process.communicate("\n")
    assert (output, process.returncode) == ("ran\n", 0)
    assert "another build of pagein began this run, so /bin/echo is not recorded" in messages
    assert len({row["space"] for row in events("run.pagein")}) == 1
