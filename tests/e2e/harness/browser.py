"""A page in real headless Chromium."""
import json
from pathlib import Path
from typing import Any, Callable

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from harness import machine
from harness.report import Report

FOLLOW_FINDINGS = """
const one = (selector) => document.querySelector(selector);
const figure = (selector) => Number(one(selector)?.title.replace(/[^\\d-]/g, "") ?? 0);
const titles = (selector) => [...document.querySelectorAll(selector)].map((each) => each.title);
const go = (hash) => new Promise((done) => {
  addEventListener("popstate", done, { once: true });
  location.hash = hash;
});
const inSight = (selector) => one(selector).getBoundingClientRect().top < innerHeight &&
  one(selector).getBoundingClientRect().top >= 0;
const numbers = [...document.querySelectorAll(".entry[id]")].map(({ id }) => id.split("-")[1]);
const results = [];
(async () => {
  for (const number of numbers.sort((a, b) => a - b)) {
    await go(`finding=${number}`);
    const result = {
      bytes: figure(".entry.chosen .details .amount"), place: titles(".entry.chosen .where code"),
      culprit: titles(".entry.chosen .frames .culprit .source"), seen: inSight(".entry.chosen"),
      path: [...document.querySelectorAll(".entry.chosen .path code")].map((e) => e.textContent),
    };
    const [flame, holders] = [one(".entry.chosen .to-flame"), one(".entry.chosen .to-holders")];
    flame?.click();
    result.flame = flame && {
      bytes: figure("#found .amount"), place: titles("#found code"), seen: inSight("#found"),
      lit: document.querySelectorAll(".flame .match").length,
      lines: document.querySelectorAll(".lines li").length,
    };
    holders?.click();
    result.holder = holders && {
      bytes: figure("#holders .chosen :is(.reached, .change)"), seen: inSight("#holders .chosen"),
      step: one("#holders .chosen code").textContent,
    };
    results.push(result);
  }
})().then(() => arguments[0](results), (error) => arguments[0](error.stack));
"""


class Browser:
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = machine.installed("chromium")
        # Root has no sandbox. No name resolves, so the browser's own services reach nobody.
        for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                     "--window-size=1366,1000", "--host-resolver-rules=MAP * ~NOTFOUND"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(machine.installed("chromedriver")),
                                       options=options)
        self._address = ""

    def close(self) -> None:
        self.driver.quit()

    def open(self, path: Path, view: str = "", ready: str = "#tables") -> None:
        self.driver.get("about:blank")
        self.driver.get_log("performance")
        self._address = path.as_uri()
        self.driver.get(self._address + view)
        self.wait_for(lambda: self.all(ready))

    def wait_for(self, condition: Callable[[], object]) -> None:
        WebDriverWait(self.driver, machine.PATIENCE, 0.02).until(lambda _: condition())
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
        self.click(f'input[name="{group}"][value="{value}"]')

    def click(self, selector: str) -> None:
        # By script: the pointer has the page painted first, which is slow without a GPU.
        self.driver.execute_script("document.querySelector(arguments[0]).click()", selector)

    def is_in_sight(self, selector: str) -> bool:
        return self.driver.execute_script("""
            const element = document.querySelector(arguments[0]);
            const { top, left, right } = element.getBoundingClientRect();
            return top >= 0 && top < innerHeight && left >= 0 && right <= innerWidth;""", selector)

    def follow_findings(self) -> list[dict[str, Any]]:
        """For each finding: what its address opens, and what each of its links then shows."""
        return self.driver.execute_async_script(FOLLOW_FINDINGS)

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
        return self.driver.execute_script("""
            const all = (selector, root = document) => [...root.querySelectorAll(selector)];
            const text = (cell) => {
              const opener = cell.querySelector(".opener");
              if (!opener) return cell.textContent;
              opener.click();
              const frames = all("code", cell.parentElement.nextSibling);
              opener.click();
              return frames.map((frame) => frame.textContent).join(" <- ");
            };
            const names = all("#tables th").map((th) => th.textContent.toUpperCase());
            return all("#tables tbody tr").map((row) =>
              Object.fromEntries([...row.cells].map((cell, i) => [names[i], text(cell)])));""")

    def assert_findings_match(self, report: Report) -> None:
        """The page's findings are the rows of FINDINGS, with their lines, figures and holders."""
        self.open(report.path.with_suffix(".html"))
        shown, rows = self.follow_findings(), report.rows("FINDINGS", None)
        assert isinstance(shown, list) and len(shown) == len(rows) > 0, shown
        for page, row in zip(shown, rows):
            place = [text for text in (row["FUNCTION"], row["SOURCE"]) if text]
            assert (page["bytes"], page["place"], page["seen"]) == (row["BYTES"], place, True), row
            if row["CALL STACK"] and row["BYTES"]:
                assert page["culprit"] == place[1:]
                assert page["flame"].pop("lit") > 0
                assert page["flame"] == {"bytes": row["BYTES"], "place": place, "seen": True,
                                         "lines": 1}, row
            assert bool(page["holder"]) == bool(row["HELD BY"]), row
            if row["HELD BY"]:
                assert row["HELD BY"].startswith(page["path"][0].removesuffix("[i]"))
                assert (page["holder"]["step"], page["holder"]["seen"]) == (page["path"][-1], True)
            if row["HELD BY"] and row["KIND"] == "holder":
                assert page["holder"]["bytes"] == row["BYTES"]
        self.assert_quiet()
