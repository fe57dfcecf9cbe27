"""Fresh Debian systems and unpacked packages, from the mirror that this machine's apt uses."""

import fcntl
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

from support.abilities import lacks_package, needs_root
from support.programs import BUILD, require, run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

# Whatever is mounted or started inside ends with the command.
CONTAINED = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]


def apt_settings():
    """This machine's release, its mirror, and the environment that reaches that."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME")
    mirrors = run(require("apt-get"), "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
                  "Component: main", f"Codename: {release}").stdout.split()
    if not mirrors:
        lacks_package(f"apt knows no Debian mirror for {release}; try apt-get update")
    proxies = re.findall(r'(?m)^Acquire::(https?)::Proxy "(.+)";', run("apt-config", "dump").stdout)
    environment = {f"{scheme}_proxy": address for scheme, address in proxies}
    environment |= {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
    return release, mirrors[0], environment


def _apt_options(suite, scratch):
    """Options that make apt see only another suite of this machine's mirror."""
    _, mirror, _ = apt_settings()
    Path(scratch, "lists/partial").mkdir(parents=True)
    Path(scratch, "sources.list").write_text(
        f"deb [signed-by={KEYRING} target=Packages] {mirror} {suite} main\n")
    settings = {"State::Lists": f"{scratch}/lists", "State::Status": "/dev/null", "Cache": scratch,
                "Etc::SourceList": f"{scratch}/sources.list", "Etc::SourceParts": "/dev/null"}
    return [f"-oDir::{name}={value}" for name, value in settings.items()]


def _download(folder, choose, suite):
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        options = _apt_options(suite, scratch) if suite else []
        if suite:
            run("apt-get", *options, "update", status=None, timeout=600)
        packages = choose(lambda package: re.findall(
            r"Depends: (\S+)", run("apt-cache", *options, "depends", package, status=None).stdout))
        result = run("apt-get", *options, "download", *packages, cwd=scratch, status=None,
                     timeout=600)
        if result.returncode != 0:
            lacks_package(f"cannot download {packages}; try apt-get update\n{result.stderr}")
        for package in Path(scratch).glob("*.deb"):
            run("dpkg-deb", "--extract", package, f"{scratch}/files", timeout=600)
        os.rename(f"{scratch}/files", folder)


def unpacked(name, choose, suite=None):
    """A folder with the files of some packages, which are downloaded once and never installed.

    `choose` returns their names. It is given a function that lists what a package depends on.
    """
    require("apt-get")
    folder = BUILD.parent / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _download(folder, choose, suite)
    return folder


class System:
    def __init__(self, root, environment):
        self.root, self._environment = Path(root), environment

    @classmethod
    def bootstrap(cls, root):
        needs_root("run debootstrap and chroot")
        release, mirror, proxies = apt_settings()
        system = cls(root, proxies | {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root",
                                      "DEBIAN_FRONTEND": "noninteractive"})
        run(*CONTAINED, "--mount-proc", require("debootstrap"), "--variant=minbase", release, root,
            mirror, env=system._environment, timeout=900)
        shutil.copy("/etc/hosts", system.root / "etc")
        (system.root / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
        system.run("apt-get clean; apt-get update")
        return system

    def copy(self, root):
        run("cp", "-a", self.root, root)
        return System(root, self._environment)

    def run(self, script, **options):
        return run(*CONTAINED, f"--mount-proc={self.root}/proc", "chroot", self.root,
                   "sh", "-ec", script, env=self._environment, timeout=900, **options)

    def install(self, *packages, options=""):
        """Each is a file of ours, or the name of one of Debian's. Returns what apt printed."""
        names = [f"/tmp/{Path(shutil.copy(package, self.root / 'tmp')).name}"
                 if isinstance(package, Path) else package for package in packages]
        command = f"apt-get install -y --no-install-recommends {options} {' '.join(names)}"
        return self.run(command).stdout
