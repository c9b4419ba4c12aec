"""Debian's Firefox, which Playwright cannot drive, through Firefox's own protocol, Marionette."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from support import needs


def eventually(read, seconds=90):
    """The first true value of `read`."""
    deadline = time.monotonic() + seconds
    while not (value := read()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.call("WebDriver:NewSession")

    def call(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result.get("value")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)).isdigit():
            length += byte
        return json.loads(self._stream.read(int(length)))

    def open(self, file):
        self.call("WebDriver:Navigate", url=file.resolve().as_uri())

    def on(self, selector, command, **parameters):
        [element] = self.call("WebDriver:FindElement", using="css selector", value=selector).values()
        return self.call(f"WebDriver:{command}", id=element, **parameters)

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("WebDriver:PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])


@contextmanager
def firefox(profile, downloads):
    """An offline browser with a new profile."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    needs(program, "Firefox is not installed")
    preferences = {
        "marionette.port": 0,
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "dom.ipc.processPrelaunch.enabled": False,
    }
    profile.mkdir()
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items()]
    (profile / "user.js").write_text("\n".join(lines))
    port_file = profile / "MarionetteActivePort"
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(eventually(lambda: port_file.exists() and port_file.read_text()))
            with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
                browser = Firefox(connection.makefile("rwb"))
                yield browser
                browser.call("Marionette:Quit")
            process.wait(60)
        finally:
            process.kill()
