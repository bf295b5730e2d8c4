"""The page in Firefox, driven by its own protocol, Marionette: Playwright needs a patched build."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from tests.service import ROOT, eventually

PREFERENCES = {
    "marionette.port": 0,  # any free port, which Firefox writes into the profile
    "network.dns.disabled": True,  # nothing but the service on loopback is to be reached
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
TABLE = "a,b\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.1\n"


class Firefox:
    """Each message is its length, a colon and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self.call("WebDriver:NewSession")

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox closed the connection"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        *_, error, result = self.receive()
        assert error is None, error
        return result.get("value")

    def on(self, selector, command, **parameters):
        (found,) = self.call("WebDriver:FindElement", using="css selector", value=selector).values()
        return self.call(f"WebDriver:{command}", id=found, **parameters)

    def text(self, selector):
        return self.on(selector, "GetElementText")

    def shows(self, selector, text):
        eventually(lambda: text in self.text(selector))


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "This test needs Firefox."
    profile = tmp_path_factory.mktemp("firefox")
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    port_file = profile / "MarionetteActivePort"
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}) as process:
        try:
            port = eventually(lambda: port_file.exists() and port_file.read_text(), seconds=90)
            with (
                socket.create_connection(("127.0.0.1", int(port)), timeout=90) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()


def test_a_whole_fit(service, firefox):
    firefox.call("WebDriver:Navigate", url=service.url)
    firefox.on("#data", "ElementSendKeys", text=TABLE.replace("\n4,", "\n3.5,\n4,"))
    firefox.on("#fit", "ElementClick")
    firefox.shows("#error", "Line 5")
    firefox.on("#cures button", "ElementClick")
    firefox.shows("#equation", "b = 0.05 + 1.99 * a")
    firefox.shows("#finding", "b is on average 1.99 higher")
    firefox.shows("#warnings", "line 5")
    eventually(lambda: firefox.on("#plot", "GetElementProperty", name="naturalWidth"))
    firefox.on("#ask-x", "ElementSendKeys", text="3")
    firefox.shows("#answer-x", "6.02")
    firefox.shows("#status", "Done.")


def test_groups_and_their_forecasts(service, firefox):
    firefox.call("WebDriver:Navigate", url=f"{service.url}/?disks")
    firefox.on("#file", "ElementSendKeys", text=str(ROOT / "examples" / "disks.csv"))
    firefox.shows("#pooled", "3 groups of host")
    firefox.on("#pooled button", "ElementClick")
    firefox.shows("#group-lines", "Common slope")
    firefox.on("#ask-y", "ElementSendKeys", text="90")
    firefox.shows("#answer-y", "2026-04-15")
    eventually(lambda: "forecast" in firefox.on("#plot", "GetElementProperty", name="alt"))


def test_a_file_that_grew_on_disk_is_not_read_in_part(service, firefox, tmp_path):
    file = tmp_path / "a.csv"
    file.write_text(TABLE)
    firefox.call("WebDriver:Navigate", url=f"{service.url}/?again")
    firefox.on("#file", "ElementSendKeys", text=str(file))
    firefox.shows("#status", "Done.")
    file.write_text(TABLE + "6,12.3\n")
    firefox.on("#fit", "ElementClick")
    eventually(lambda: firefox.text("#error") or firefox.text("#basis"))
    assert "Choose it again" in firefox.text("#error") or "n = 6" in firefox.text("#basis")
