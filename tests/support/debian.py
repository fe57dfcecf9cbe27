"""Fresh Debian systems in folders, from the mirror that this machine's apt uses."""

import os
import platform
import re
import shutil
from pathlib import Path

from support.abilities import lacks_package, needs_root
from support.programs import require, run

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
