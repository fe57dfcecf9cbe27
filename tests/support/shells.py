"""Types into a real bash or zsh, on a terminal, and asks it for every completion."""

import os
import pty
import subprocess
import threading
from pathlib import Path

from support.programs import require

# Ctrl-T puts every match on the line, and Ctrl-O notes the line and clears it.
BASH = r"""
source /usr/share/bash-completion/bash_completion
bind '"\C-t": insert-completions'
bind -x '"\C-o": printf "%s\n" "$READLINE_LINE" >>"$HOME/lines"; READLINE_LINE='
"""
ZSH = r"""
fpath=(${^${(s.:.)XDG_DATA_DIRS}}/zsh/site-functions $fpath)
autoload -U compinit && compinit -u -D
bindkey -e
every-match() { _main_complete; compstate[insert]=all; compstate[list]= }
zle -C every-match complete-word every-match
note() { print -r -- $BUFFER >>$HOME/lines; BUFFER= }
zle -N note
bindkey '^T' every-match '^O' note
"""


def complete(shell, shares, lines):
    """Maps each line to the words that can end it. `shares` are the share/ folders to load from."""
    home = Path.home()
    (home / ".bashrc").write_text(BASH)
    (home / ".zshrc").write_text(ZSH)
    (home / "lines").write_text("")
    terminal, its_end = pty.openpty()
    # Keys that are typed ahead must reach the shell's editor as they are.
    subprocess.run(["stty", "raw", "-echo", "cols", "4000"], stdin=its_end, check=True)
    process = subprocess.Popen(
        ["setsid", "--ctty", "--wait", require(shell), "-i"],
        stdin=its_end, stdout=its_end, stderr=its_end,
        env=os.environ | {"TERM": "vt100", "XDG_DATA_DIRS": ":".join(map(str, shares))})
    os.close(its_end)
    screen = bytearray()

    def read_screen():
        try:
            while more := os.read(terminal, 1 << 16):
                screen.extend(more)
        except OSError:
            pass

    reader = threading.Thread(target=read_screen)
    reader.start()
    try:
        os.write(terminal, "".join(f"{line}\x14\x0f" for line in lines).encode() + b"exit 0\n")
        assert process.wait(100) == 0, screen.decode(errors="replace")
    finally:
        process.kill()
        reader.join()
        os.close(terminal)
    results = (home / "lines").read_text().splitlines()
    assert len(results) == len(lines), screen.decode(errors="replace")
    return {line: {word.split("=", 1)[-1].rstrip("/") if "=" in word[:-1] else word.rstrip("=/")
                   for word in result.split()[line.count(" "):]}
            for line, result in zip(lines, results)}
