"""Debian's Chromium, driven through its own driver, on pages that are files."""

import json
import os
from pathlib import Path

from support.abilities import lacks_package
from support.programs import require

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"]


class Browser:
    """Each method returns once the page has done what was asked, so nothing needs to wait."""

    def __init__(self):
        try:
            from selenium import webdriver
            from selenium.webdriver.chrome.service import Service
        except ImportError:
            lacks_package("python3-selenium is not installed; run scripts/setup full")
        options = webdriver.ChromeOptions()
        options.binary_location = require("chromium")
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(require("chromedriver")), options=options)

    def command(self, name, **parameters):
        return self.driver.execute_cdp_cmd(name, parameters)

    def open(self, path, width=1200, scheme="light", has_script=True):
        self.command("Emulation.setDeviceMetricsOverride", width=width, height=900,
                     deviceScaleFactor=1, mobile=False)
        self.command("Emulation.setEmulatedMedia",
                     features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.command("Emulation.setScriptExecutionDisabled", value=not has_script)
        self.requests()
        self.messages()
        self.url = Path(path).resolve().as_uri()
        self.driver.get(self.url)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector, text=None):
        [found] = [element for element in self.all(selector)
                   if text in (None, element.get_attribute("textContent"))]
        return found

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def texts(self, selector):
        return self.evaluate(f"Array.from(document.querySelectorAll({json.dumps(selector)}), "
                             "(element) => element.textContent)")

    def messages(self):
        """What the console has shown since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The addresses that the page has asked for since the last call."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]
