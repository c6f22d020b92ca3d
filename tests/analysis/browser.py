"""A reader with a headless browser, who opens pages from files."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

# Neither browser is to reach anything but the files that it is given.
_CHROMIUM_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)  # fmt: skip
_FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}
_DESKTOP = 1280, 900
_ALL = "[...document.querySelectorAll(arguments[0])]"


def program(*names):
    """A test skips without it, except in CI, whose set-up must have installed it."""
    path = os.pathsep.join([os.environ["PATH"], str(Path(sys.executable).parent)])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or (pytest.fail if os.environ.get("PTXLAB_CI") else pytest.skip)(f"needs {names[0]}")


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium", "chromium-browser")
    for flag in (*_CHROMIUM_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):  # it has no sandbox for root
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = str(Path(program("firefox-esr", "firefox")).resolve())
    options.add_argument("-headless")
    for name, value in (_FIREFOX_SETTINGS | {"browser.download.dir": str(downloads)}).items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Reader:
    """Each action waits until the page has answered it."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.run = driver, downloads, driver.execute_script
        driver.set_window_size(*_DESKTOP)

    def open(self, page, address=""):
        self.driver.get("about:blank")
        self.driver.get(page.as_uri() + address)
        self.settle()

    def until(self, condition):
        return WebDriverWait(self.driver, 60, poll_frequency=0.02).until(lambda _: condition())

    def settle(self):
        self.until(lambda: self.run("return document.body.ariaBusy") == "false")

    def find(self, selector, text=""):
        return self.run(f"return {_ALL}.find(e => e.textContent.startsWith(arguments[1]))", selector, text)

    def click(self, selector, text=""):
        found = self.find(selector, text)
        self.run("arguments[0].scrollIntoView({block: 'nearest', inline: 'nearest'})", found)
        found.click()
        self.settle()

    def choose(self, selector, text):
        Select(self.driver.find_element(By.CSS_SELECTOR, selector)).select_by_visible_text(text)
        self.settle()

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()
        self.settle()

    def filter(self, words):
        box = self.find("#filter")
        self.run("arguments[0].select()", box)
        box.send_keys(words)
        self.settle()

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).innerText", selector)

    def cells(self, selector):
        return self.run(
            f"return {_ALL}.map(line => [...line.cells].map(c => c.textContent))", f"{selector} tr"
        )

    def table(self, name):
        """Its headings and then its lines."""
        return self.cells(f"[data-table={name}]")

    def top(self, selector):
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect().top", selector)

    @property
    def sees_code(self):
        return self.run("return document.querySelector('dialog').open")

    def back(self):
        self.driver.back()
        self.until(lambda: not self.sees_code)
