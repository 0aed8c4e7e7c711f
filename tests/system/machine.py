"""A clean Debian 12, booted with systemd as PID 1 in namespaces of its own, with no network."""

import contextlib
import os
import shlex
from pathlib import Path

from tools import PATIENCE, run, running, wait_until

DRIVERS = ["pocl-opencl-icd", "libgl1-mesa-dri"]


def bootstrap(root, debs):
    """Also downloads, without installing, whatever the packages and the GPU drivers need."""
    wanted = shlex.join(map(str, [*debs, *DRIVERS]))
    download = f"APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only {wanted}"
    run(
        "mmdebstrap",
        "--variant=apt",
        "--include=systemd,systemd-sysv,libpam-systemd,dbus",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "locale", "man")),
        '--aptopt=APT::Install-Recommends "false"',
        "--skip=cleanup/apt",
        f"--customize-hook={download}",
        "bookworm",
        root,
    )


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


class Machine:
    def __init__(self, root, init):
        self.root = root
        self._enter = ["nsenter", "--all", f"--target={init}", "env", "--ignore-environment"]

    def command(self, script, user="root"):
        """The start of a command line that runs a shell script there. Words after it are $@."""
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        return [*self._enter, "PATH=/usr/sbin:/usr/bin", *become, "sh", "-ec", script, "sh"]

    def __call__(self, script, user="root", **options):
        return run(*self.command(script, user), **{"timeout": 5 * PATIENCE} | options)

    def show(self, name):
        """A property of tensord.service."""
        return self(f"systemctl show --value --property={name} tensord.service")

    def installed(self):
        return self("dpkg-query --show --showformat='${Package}\n'").split()


@contextlib.contextmanager
def boot(root, binds):
    """`binds` maps folders of the machine to ours."""
    hierarchy = run("findmnt", "--noheadings", "--types=cgroup2", "--output=TARGET").split()[0]
    cgroup = Path(hierarchy, f"tensord-test-{os.getpid()}")
    nspawn = [
        *("systemd-nspawn", "--quiet", "--boot", f"--directory={root}", "--private-network"),
        *("--register=no", "--keep-unit", "--console=pipe", "--link-journal=no"),
        *(f"--bind-ro={ours}:{theirs}" for theirs, ours in binds.items()),
        *("systemd.firstboot=off", "systemd.mask=console-getty.service"),
    ]
    # The host need not run systemd, so nspawn gets a /run and a cgroup tree of its own.
    mount = 'mount -t tmpfs tmpfs /run; mount -t cgroup2 cgroup2 /sys/fs/cgroup; exec "$@"'
    unshare = ["unshare", "-mCpf", "--mount-proc", "--kill-child", "sh", "-ec", mount, "sh"]
    join = ["sh", "-c", 'echo $$ >"$0"/cgroup.procs; exec "$@"', cgroup]

    def find_init():
        assert outer.poll() is None, "the machine did not boot"
        with contextlib.suppress(OSError):
            for pid in (pid for parent in children(outer.pid) for pid in children(parent)):
                if Path(f"/proc/{pid}/root/run/systemd/private").exists():
                    return pid
        return None

    cgroup.mkdir()
    try:
        with running(*join, *unshare, *nspawn) as outer:
            machine = Machine(root, wait_until(find_init))
            machine("systemctl is-system-running --wait", status=None)
            yield machine
    finally:
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        run("find", cgroup, "-depth", "-type", "d", "-delete")
