"""What an image needs beside the files: owners, data, accounts, settings and a plan."""

import os
import stat
import tarfile
import time
from pathlib import Path

import pytest

from support.abilities import needs_root
from support.bundles import Uses, image_parts, lay_out, needs_bubblewrap, statuses, within
from support.format import pb
from support.programs import pagein, require, run

PASSWD = b"root:x:0:0::/root:/bin/sh\nweb:x:33:34:A Person:/srv:/bin/false\nother:x:7:7::/:\n"
GROUP = b"root:x:0:\nweb:x:34:\ncerts:x:40:other,web\nrest:x:41:other\n"


def serving(sample, port=80):
    sample.note(sample.space, listen=pb.Listen(port=port))
    return sample


def pack(*options, **run_options):
    pagein("footprint", "run.pagein", "--oci", "a.oci", *options, **run_options)
    return image_parts("a.oci")


def members(archive):
    """The members within the working directory, by their relative names."""
    top = os.getcwd()[1:] + "/"
    return {member.name.removeprefix(top): member for member in archive
            if member.name.startswith(top)}


def text_of(layer, name):
    return layer.extractfile(name).read().decode()


@pytest.mark.parametrize("is_server, options, owners, user", [
    (False, [], [(0, 0), (33, 4)], None), (True, [], [(1234, 1235), (33, 4)], "1234:1235"),
    (False, ["--owners", "keep"], [(1234, 1235), (33, 4)], "1234:1235"),
    (False, ["--user", "33:4"], [(1234, 1235), (33, 4)], "33:4"),
    (True, ["--owners", "root"], [(0, 0), (0, 0)], None)])
def test_only_a_server_keeps_the_user_who_ran_it(is_server, options, owners, user):
    needs_root("give files to other users")
    lay_out({"own": b"x", "theirs": None})
    os.chown("own", 1234, 1235)
    os.chown("theirs", 33, 4)
    os.chmod("theirs", 0o2750)
    sample = Uses(user=pb.User(uid=1234, gid=1235)).use("own").use("theirs")
    (serving(sample) if is_server else sample).save("run.pagein")
    config, layer = pack("--dir", "out", *options)
    assert config.get("User") == user
    assert [(member.uid, member.gid) for member in members(layer).values()] == owners
    written = [within("out", name).stat() for name in ("own", "theirs")]
    assert [(status.st_uid, status.st_gid) for status in written] == owners
    assert stat.S_IMODE(written[1].st_mode) == members(layer)["theirs"].mode == 0o2750


def test_programs_of_different_owners_are_not_joined():
    needs_root("give files to other users")
    lay_out({"a": b"x", "b": b"x"})
    os.chown("b", 33, 33)
    for name in "ab":
        os.utime(name, (1, 1))
    Uses().use("a", "execute").use("b", "execute").save("run.pagein")
    assert [(member.isreg(), member.uid) for member in members(pack()[1]).values()] == [
        (True, 0), (True, 33)]


def test_a_servers_file_is_emptied_only_if_no_run_looked_at_what_it_held():
    lay_out(dict.fromkeys(["log", "journal", "rotated", "wanted"], b"old"))
    sample = Uses()
    for name in "log", "journal", "rotated", "wanted":
        sample.use(name).use(name, "append")
    sample.use("rotated", "remove").save("run.pagein")
    assert members(pack("--allow-changes")[1])["log"].size == 3
    serving(Uses()).use("journal").use("journal", "read", io_bytes=3).save("other.pagein")
    _, layer = pack("other.pagein", "--include", "wanted", "--allow-changes")
    assert {name: member.size for name, member in members(layer).items()} == {
        "log": 0, "journal": 3, "rotated": 3, "wanted": 3}
    first = Path("a.oci").read_bytes()
    Path("log").write_text("a later visitor")
    pack("other.pagein", "--include", "wanted", "--allow-changes")
    assert Path("a.oci").read_bytes() == first


def test_a_data_folder_is_packed_as_the_run_left_it():
    lay_out({"data/base/changed": b"1", "data/base/listed": b"2", "data/gone/file": b"3",
             "data/consumed": b"4", "data/made": b"5", "data/empty": None, "data/wal": b"6",
             "data/core": b"7"})
    sample = serving(Uses(start_wall_ns=time.time_ns() + 10**12))
    sample.use("data", "enter").use("data/base", "list")
    sample.use("data/base/changed").use("data/base/changed", "write", io_bytes=1)
    sample.use("data/base/listed", "name").use("data/gone", "name").use("data/gone/file")
    sample.use("data/consumed").use("data/consumed", "remove").use("data/made", "create")
    sample.use("data/wal").use("data/wal", "append").save("run.pagein")
    run("rm", "-r", "data/gone", "data/consumed")
    Path("data/base/changed").write_bytes(b"11")
    said = pagein("footprint", "run.pagein", "--tar", "a.tar", status=1).stderr
    assert said.count("--data") == 1 and f"--data '{os.getcwd()}/data'" in said

    words = "footprint", "run.pagein", "--data", "data", "--exclude", "core"
    assert pagein(*words, "--dir", "out").stderr.count("\n") == 1
    differences = run("diff", "-r", "data", within("out", "data"), status=1).stdout
    assert differences == "Only in data: core\n"
    assert statuses(*words[1:], "--all")["data/gone/file"] == "dropped"

    lay_out({"data/id_rsa": b"x"})
    assert "not whole" in pagein(*words, "--tar", "a.tar", status=1).stderr
    with tarfile.open("a.tar") as archive:
        assert "data/id_rsa" not in members(archive)
    pagein(*words, "--tar", "a.tar", "--include", "data/id_rsa")
    assert "--data adds" in pagein(*words, "--tar", "data/base/listed", status=2).stderr


def test_what_is_appended_to_is_data_unless_it_has_the_name_of_a_log():
    logs = ["access.log", "logs/requests", "log/app/today", "server.out", "error_log"]
    others = ["store/appendonly.aof", "catalog", "results.csv"]
    lay_out(dict.fromkeys(logs + others, b"old"))
    sample = serving(Uses()).use(".", "enter")
    for name in logs + others:
        sample.use(name).use(name, "append")
    sample.use(others[0], "write", io_bytes=1).save("run.pagein")
    assert statuses("run.pagein") == {**dict.fromkeys(logs, "emptied"),
                                      **dict.fromkeys(others, "packed")}
    said = pagein("footprint", "run.pagein", "--tar", "a.tar", status=1).stderr
    assert f"--data '{os.getcwd()}/store'" in said


def test_a_data_folder_is_whole_or_says_what_it_lacks():
    lay_out({"data/table": b"1", "data/space": "../elsewhere", "elsewhere/table": b"2",
             "data/inner": "table", "data/dangling": "nowhere", "data/log/old": b"a visitor"})
    serving(Uses()).use("data", "enter").save("run.pagein")
    words = "footprint", "run.pagein", "--data", "data", "--under", "/usr", "--tar", "a.tar"
    said = pagein(*words, status=1).stderr
    assert said.count("leads out") == 1 and f"add {os.getcwd()}/elsewhere with --data" in said
    assert "data/log/old may be a log" in said and "newer than the recording" in said
    pagein(*words, "--data", "elsewhere")
    with tarfile.open("a.tar") as archive:
        assert {"data/table", "elsewhere/table"} <= members(archive).keys()


@pytest.mark.parametrize("text", ["user app on >Zq8vKe3 ~* +@all", f"user app on #{'a1' * 32}",
                                  "al:{PLAIN}Zq8v", "al:$apr1$Zq8v$Ke3", "al:$2y$05$Zq8v"])
def test_the_passwords_of_a_servers_users_are_left_out(text):
    lay_out({"users": f"# all\n{text}\n".encode(), "open": b"user www-data;\nuser a on nopass\n"})
    Uses(command=b"redis-server --masterauth Zq8v".split()).use("users").use("open").save(
        "run.pagein")
    assert statuses("run.pagein") == {"users": "secret", "open": "packed"}
    assert pack()[0]["Cmd"] == []


def test_what_would_keep_an_image_from_starting_is_said(other_root):
    lay_out({"etc/shadow": b"root:*:1::::::\n"}, "root")
    serving(other_root).use(b"/etc/shadow").exit(other_root.space, 71)
    other_root.save("run.pagein")
    words = "footprint", "run.pagein", "--sysroot", "root", "--oci", "a.oci"
    said = pagein(*words, "--dir", "out", umask=0o77).stderr
    assert "failed with status 71" in said and "setpriv" in said and "chmod it to 755" in said
    assert "in the PATH that you gave" in pagein(*words, "--env", "PATH=/bin", status=1).stderr


@pytest.fixture
def other_root():
    """Returns the unsaved run of a program in the folder "root", which has users of its own."""
    lay_out({"etc/passwd": PASSWD, "etc/group": GROUP, "opt/bin/serve": b"x", "srv/unused": b"x",
             "short": "srv"}, "root")
    os.chmod("root/opt/bin/serve", 0o755)
    os.chmod("root/srv", 0o750)
    sample = Uses(host=b"elsewhere", directory=b"/", command=[b"serve", b"-v"])
    return sample.use(b"/opt/bin/serve", "execute").use(b"/short", "follow")


def test_the_settings_are_those_of_a_dockerfile(other_root, monkeypatch):
    serving(serving(other_root, 443), 80).save("run.pagein")
    config, _ = pack("--sysroot", "root")
    assert (config["Cmd"], list(config["ExposedPorts"])) == (["serve", "-v"], ["80/tcp", "443/tcp"])
    assert "Cmd" in pack("--sysroot", "root", "--entrypoint", "")[0]
    assert pack("--sysroot", "root", "--entrypoint", "serve")[0]["Cmd"] == []

    monkeypatch.setenv("TAKEN", "from here")
    config, layer = pack(
        "--sysroot", "root", "--entrypoint", '["serve", "a \\"b\\""]',
        "--cmd", "-g 'daemon off;' é", "--env", "A=1", "--env", "A=x=$y", "--env", "TAKEN",
        "--env", "PATH=/opt/bin", "--port", "8080", "--port", "53/UDP", "--user", "web",
        "--workdir", "/new/work/", "--volume", "/short", "--stop-signal", "quit")
    assert config == {
        "Entrypoint": ["serve", 'a "b"'], "Cmd": ["-g", "daemon off;", "é"], "User": "33",
        "Env": ["A=x=$y", "TAKEN=from here", "PATH=/opt/bin"], "WorkingDir": "/new/work",
        "ExposedPorts": {"8080/tcp": {}, "53/udp": {}}, "Volumes": {"/short": {}},
        "StopSignal": "SIGQUIT"}
    folders = {member.name: (member.uid, member.mode) for member in layer if member.isdir()}
    assert [folders[name] for name in ("new", "new/work", "srv")] == [
        (0, 0o755), (33, 0o755), (os.getuid(), 0o750)]
    assert "srv/unused" not in layer.getnames()


def test_an_image_gets_only_the_accounts_that_it_lacks(other_root):
    other_root.save("run.pagein")
    assert "etc/passwd" not in pack("--sysroot", "root")[1].getnames()
    _, layer = pack("--sysroot", "root", "--user", "web", "--owners", "root")
    assert text_of(layer, "etc/passwd") == (
        "web:x:33:34::/srv:/bin/false\nroot:x:0:0::/root:/bin/sh\n")
    assert text_of(layer, "etc/group") == "web:x:34:\ncerts:x:40:web\nroot:x:0:\n"
    assert pack("--sysroot", "root", "--user", "web:certs")[0]["User"] == "33:40"
    assert pack("--sysroot", "root", "--user", "5000")[0]["User"] == "5000:0"
    _, layer = pack("--sysroot", "root", "--user", "web", "--include", "/etc/passwd")
    assert text_of(layer, "etc/passwd") == PASSWD.decode()


@pytest.mark.parametrize("words, status, part", [
    (["--port", "0"], 2, "1 to 65535"), (["--port", "8080:80"], 2, "host's port"),
    (["--port", "80/icmp"], 2, "53/udp"), (["--port", ""], 2, "1 to 65535"),
    (["--env", "=x"], 2, "no name"), (["--env", "NOT_SET_HERE"], 2, "NOT_SET_HERE=VALUE"),
    (["--env", os.fsdecode(b"A=\xff")], 2, "UTF-8"), (["--cmd", "serve 'a"], 2, "unclosed quote"),
    (["--cmd", '["serve", 1]'], 2, "JSON list"), (["--cmd", "sh -c serve"], 1, "no such program"),
    (["--entrypoint", "serve", "--env", "PATH=/bin"], 1, "no such program"),
    (["--user", "nobody"], 2, "no user 'nobody'"), (["--user", "web:none"], 2, "no group 'none'"),
    (["--user", "web:"], 2, "USER:GROUP"), (["--user", "4294967295"], 2, "no user"),
    (["--workdir", "srv"], 2, "absolute"), (["--workdir", "/opt/bin/serve/x"], 1, "not a folder"),
    (["--volume", "/host:/srv"], 2, "when the image is run"), (["--volume", "/dev/x"], 2, "/dev"),
    (["--stop-signal", "SIGNONE"], 2, "such as SIGQUIT"), (["--stop-signal", "0"], 2, "such as"),
    (["--owners", "me"], 2, "keep or root"), (["--data", "/etc/passwd"], 2, "needs a folder"),
    (["--data", "/"], 2, "below the root"), (["--data", "/none"], 1, "No such file"),
    (["--plan", "run.pagein"], 1, "cannot use the plan"), (["--client", "x"], 2, "with --check"),
    (["--ready", "x"], 2, "--client"), (["--check", "--client", ""], 2, "need a command"),
    (["--check", "--client", "x", "--timeout", "5"], 2, "5")])
def test_bad_values_are_named_and_nothing_is_written(other_root, words, status, part):
    other_root.save("run.pagein")
    assert part in pagein("footprint", "run.pagein", "--sysroot", "root", "--oci", "a.oci", *words,
                          status=status).stderr
    assert not Path("a.oci").exists()


def test_settings_without_an_image_are_refused():
    Uses().save("run.pagein")
    assert "add --oci" in pagein("footprint", "run.pagein", "--tar", "a.tar", "--port", 80,
                                 status=2).stderr


def test_a_plan_orders_the_files_and_keeps_only_what_the_bundle_has():
    lay_out(dict.fromkeys(["a/first", "b/unplanned", "c/grown", "c/left out", "z/last"],
                          bytes(9000)))
    os.link("a/first", "z/link")
    Uses().use_tree("a").use_tree("b").use_tree("c").use_tree("z").save("run.pagein")
    here = os.getcwd()
    Path("plan").write_text(
        f"pagein-plan 1\nread {here}/z/link size=9000 4K+4K\nlook {here}/private\nlist {here}/c\n"
        f"read {here}/c/grown size=10 0+4K\nread {here}/plan\nread {here}/z/last size=9000 0+4K\n")
    words = "footprint", "run.pagein", "--plan", "plan", "--exclude", "left out"
    said = pagein(*words, "--oci", "a.oci", "--tar", "a.tar", "--dir", "out").stderr
    assert f"leaves out 1 of its files, such as {here}/c/grown" in said
    config, layer = image_parts("a.oci")
    assert config["Entrypoint"] == ["/.pagein/pagein-prefetch", "/.pagein/plan", "--"]
    assert config["Cmd"] == ["demo"]
    assert list(members(layer)) == ["a", "b", "c", "z", "z/link", "c/grown", "z/last", "a/first",
                                    "b/unplanned"]
    assert members(layer)["a/first"].linkname == f"{here[1:]}/z/link"
    assert text_of(layer, ".pagein/plan") == (
        f"pagein-plan 1\nread {here}/z/link size=9000 4K+4K\nlist {here}/c\n"
        f"read {here}/z/last size=9000 0+4K\n")
    with tarfile.open("a.tar") as archive:
        assert archive.getnames() == layer.getnames()
    assert within("out", "a/first").samefile(within("out", "z/link"))

    assert "overwrite an input" in pagein(*words, "--tar", "plan", status=2).stderr
    assert "reads none" in pagein(*words, "--under", "b", "--tar", "b.tar", status=1).stderr
    bwrap = needs_bubblewrap(require("bwrap"))
    assert run(bwrap, "--bind", "out", "/", *config["Entrypoint"][:2]).stderr == ""
