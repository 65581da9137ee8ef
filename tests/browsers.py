"""Chromium and Firefox behind the same few calls, each as the system has it installed.

Playwright drives only its own build of Firefox, so Mozilla's Marionette drives that.
"""

import shutil
import socket
import time
from contextlib import contextmanager

import pytest

# A script's errors, and whatever the page's policy had to refuse, such as a request.
_LISTEN = """
window.complaints ??= [];
addEventListener("error", (event) => window.complaints.push(event.message));
addEventListener("securitypolicyviolation", (event) => window.complaints.push(event.blockedURI));
"""


class Browser:
    def until(self, expression):
        """Waits for it to be true, and returns it."""
        deadline = time.monotonic() + 20
        while not (value := self.js(expression)):
            assert time.monotonic() < deadline, expression
            time.sleep(0.02)
        return value

    def texts(self, selector):
        return self.js(f"[...document.querySelectorAll({selector!r})].map((e) => e.innerText)")

    def go(self, fragment):
        """As when the address is edited."""
        self._until_redrawn(f"location.hash = {fragment!r}")

    def back(self):
        self._until_redrawn("history.back()")

    def _until_redrawn(self, action):
        self.js(f"(document.querySelector('.body').classList.add('stale'), {action})")
        self.until("document.readyState == 'complete' && !document.querySelector('.stale')")


class Chromium(Browser):
    def __init__(self, page):
        self.page = page
        page.add_init_script(_LISTEN)
        self.js, self.reload, self.click = page.evaluate, page.reload, page.click
        self.press, self.type = page.keyboard.press, page.keyboard.type

    def visit(self, url):
        self.page.goto("about:blank")
        self.page.goto(url)

    def choose(self, name, value):
        self.page.select_option(f"[name={name}]", value)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def screenshot(self):
        return self.page.screenshot()


class Firefox(Browser):
    def __init__(self, client):
        self.client = client

    def js(self, expression):
        from marionette_driver.errors import JavascriptException

        try:
            return self.client.execute_script(f"return ({expression})", sandbox=None)
        except JavascriptException as error:
            if "Document was unloaded" not in str(error):  # by a reload that is under way
                raise

    def visit(self, url):
        self.client.navigate("about:blank")
        self.client.navigate(url)
        self.client.execute_script(_LISTEN, sandbox=None)

    def reload(self):
        """As by F5. Marionette's own `refresh` is a forced one, which forgets the place."""
        self._until_redrawn("location.reload()")
        self.client.execute_script(_LISTEN, sandbox=None)

    def click(self, selector):
        self.client.find_element("css selector", selector).click()

    def choose(self, name, value):
        self.click(f"[name={name}] [value={value!r}]")

    def press(self, key):
        from marionette_driver.keys import Keys

        self.type(getattr(Keys, key.upper().replace("ARROW", "ARROW_"), key))

    def type(self, text):
        self.client.actions.sequence("key", "keyboard").send_keys(text).perform()

    def resize(self, width, height):
        self.client.set_window_rect(width=width, height=height)
        frame = self.js("outerHeight - innerHeight")
        self.client.set_window_rect(width=width, height=height + frame)

    def screenshot(self):
        return self.client.screenshot(format="binary", full=False)


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@contextmanager
def chromium(_folder):
    program = _program("chromium", "chromium-browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield Chromium(launched.new_page())


@contextmanager
def firefox(folder):
    program = _program("firefox-esr", "firefox")
    marionette = pytest.importorskip("marionette_driver.marionette")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    log = str(folder / "firefox.log")
    client = marionette.Marionette(
        bin=program, port=port, headless=True, workspace=str(folder), gecko_log=log
    )
    try:
        client.start_session()
        yield Firefox(client)
    finally:
        client.instance.close(clean=True)
        client.instance = None
        client.session = None


BROWSERS = {"chromium": chromium, "firefox": firefox}
