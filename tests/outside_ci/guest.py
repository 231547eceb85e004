"""A Debian 12 machine with real systemd, in qemu. It reaches nothing but itself."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from helpers import free_port, wait_until
from ssh_hosts import make_key

IMAGE = Path("build/vm").absolute()
_PACKAGES = (
    "systemd,systemd-sysv,dbus,udev,kmod,iproute2,e2fsprogs,openssh-server,sudo,python3,mosquitto,linux-image-amd64"
)
_SETUP = """
useradd --create-home --groups video pi
usermod --password '*' pi
echo 'pi ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/pi
install -D --owner pi /key.pub /home/pi/.ssh/authorized_keys
echo guest > /etc/hostname
echo '127.0.0.1 localhost guest' > /etc/hosts
: > /etc/resolv.conf
echo '/dev/vda / ext4 defaults 0 1' > /etc/fstab
printf '[Match]\\nName=e*\\n[Network]\\nAddress=10.0.2.15/24\\n' > /etc/systemd/network/wired.network
systemctl enable systemd-networkd
systemctl mask apt-daily.timer apt-daily-upgrade.timer systemd-networkd-wait-online e2scrub_reap
"""


def build_image():
    if os.geteuid() or not all(map(shutil.which, ("mmdebstrap", "qemu-system-x86_64"))):
        pytest.fail("This needs root, and: apt install mmdebstrap qemu-system-x86")
    if (IMAGE / "disk.img").exists():
        return
    shutil.rmtree(IMAGE, ignore_errors=True)
    IMAGE.mkdir(parents=True)
    tree = IMAGE / "tree"
    options = ["--mode=root", "--variant=apt", f"--include={_PACKAGES}", '--aptopt=Acquire::Check-Valid-Until "false"']
    subprocess.run(["unshare", "-m", "mmdebstrap", "--quiet", *options, "bookworm", tree], check=True)
    (tree / "key.pub").write_text(make_key(IMAGE / "key"))
    subprocess.run(["chroot", tree, "sh", "-ec", _SETUP], check=True)
    (IMAGE / "known_hosts").write_text("guest " + (tree / "etc/ssh/ssh_host_ed25519_key.pub").read_text())
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(next(tree.glob(f"boot/{name}-*")), IMAGE / name)
    subprocess.run(["mkfs.ext4", "-q", "-d", tree, IMAGE / "draft.img", "4G"], check=True)
    shutil.rmtree(tree)
    (IMAGE / "draft.img").rename(IMAGE / "disk.img")


class Guest:
    def __init__(self, folder):
        self.folder, self.ssh_config, self.process = folder, folder / "ssh_config", None
        self.ports = {22: free_port(), 8443: free_port()}
        subprocess.run(["cp", "--sparse=always", IMAGE / "disk.img", folder], check=True)
        self.ssh_config.write_text(
            f"HostName 127.0.0.1\nPort {self.ports[22]}\nUser pi\nHostKeyAlias guest\nIdentityFile {IMAGE}/key\n"
            f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {IMAGE}/known_hosts\n"
        )

    def boot(self):
        forwards = "".join(f",hostfwd=tcp:127.0.0.1:{outer}-:{inner}" for inner, outer in self.ports.items())
        options = {
            "accel": "tcg,thread=multi",
            "cpu": "Nehalem",
            "smp": "2",
            "m": "1024",
            "kernel": IMAGE / "vmlinuz",
            "initrd": IMAGE / "initrd.img",
            "append": "root=/dev/vda ro console=ttyS0",
            "drive": f"file={self.folder}/disk.img,format=raw,if=virtio",
            "nic": f"user,model=virtio-net-pci,restrict=on{forwards}",
            "device": "virtio-rng-pci",
            "display": "none",
            "serial": f"file:{self.folder}/serial.log",
            "monitor": "none",
        }
        words = [word for name, value in options.items() for word in (f"-{name}", value)]
        self.process = subprocess.Popen(["qemu-system-x86_64", *words], stdin=subprocess.DEVNULL)
        wait_until(lambda: self.process.poll() is not None or self.attempt("true").returncode == 0, "the boot", 900)
        assert self.process.poll() is None

    def cut_power(self):
        with suppress(ProcessLookupError):
            self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def attempt(self, script, stdin=b""):
        command = ["ssh", "-F", self.ssh_config, "-oBatchMode=yes", "-oConnectTimeout=20", "guest", script]
        return subprocess.run(command, input=stdin, capture_output=True)

    def run(self, script, stdin=b""):
        result = self.attempt(script, stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode().strip()
