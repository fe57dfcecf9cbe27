"""The guest in which other suites run must take their scripts whole."""

from support.guest import KERNELS, Guest


def test_a_script_arrives_whole_while_orphans_end(tmp_path):
    with Guest(KERNELS[-1], tmp_path) as guest:
        guest.run("(for i in $(seq 200); do (sleep 0.1 &); sleep 0.02; done) &")
        for _ in range(3):
            assert guest.run(f"text={'a' * 20000}; echo ${{#text}}") == "20000\n"
