"""A page in real headless Chromium."""
import json
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from harness import machine


class Browser:
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = machine.installed("chromium")
        # Root has no sandbox. No name resolves, so the browser's own services reach nobody.
        for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                     "--window-size=1360,1000", "--host-resolver-rules=MAP * ~NOTFOUND"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(machine.installed("chromedriver")),
                                       options=options)
        self._address = ""

    def close(self) -> None:
        self.driver.quit()

    def open(self, path: Path) -> None:
        self.driver.get("about:blank")
        self.driver.get_log("performance")
        self._address = path.as_uri()
        self.driver.get(self._address)
        WebDriverWait(self.driver, machine.PATIENCE, 0.05).until(lambda _: self.all("#tables"))
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def assert_quiet(self) -> None:
        """No console message and no request, since the page was opened."""
        assert self.driver.get_log("browser") == []
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        assert [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"] == [self._address]

    def all(self, selector: str) -> list[Any]:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector: str) -> Any:
        element = self.driver.find_element(By.CSS_SELECTOR, selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def texts(self, selector: str) -> list[str]:
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)",
            selector)

    def choose(self, group: str, value: object) -> None:
        # By script: the pointer has the page painted first, which is slow without a GPU.
        self.driver.execute_script("document.querySelector(arguments[0]).click()",
                                   f'input[name="{group}"][value="{value}"]')

    def drag(self, selector: str, start: float, end: float) -> None:
        """From one share of the element's width to another."""
        element = self.one(selector)
        first, last = (round((share - 0.5) * element.size["width"]) for share in (start, end))
        webdriver.ActionChains(self.driver, duration=0).move_to_element_with_offset(
            element, first, 0).click_and_hold().move_by_offset(last - first, 0).release().perform()

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def flame(self, selector: str = "") -> dict[str, str]:
        """The size that each bar gives for its name; of equal names, the outermost."""
        labels = self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.ariaLabel)",
            f".flame button{selector}")
        return dict(label.rsplit(", ", 1) for label in reversed(labels))

    def table(self) -> list[dict[str, str]]:
        """The rows in view, by column names in upper case, with each stack opened."""
        return self.driver.execute_async_script("""
            document.querySelectorAll("td details").forEach((each) => { each.open = true; });
            const text = (cell) => (cell.querySelector("details")
              ? [...cell.querySelectorAll("li")].map((frame) => frame.textContent).join(" <- ")
              : cell.textContent);
            const names = [...document.querySelectorAll("th")].map((th) => th.textContent);
            const read = () => (document.querySelector("td .frames:empty") ? setTimeout(read)
              : arguments[0]([...document.querySelectorAll("tbody tr")].map((row) =>
                Object.fromEntries([...row.cells].map((cell, i) =>
                  [names[i].toUpperCase(), text(cell)])))));
            read();""")
