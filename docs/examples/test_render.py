"""A test that passes, but leaves memory behind each time that it runs."""
import pytest

rendered: list[str] = []


def render(name: str) -> str:
    page = f"<p>{name}</p>" * 100_000
    rendered.append(page)
    return page


@pytest.mark.max_leak("100 KB")
def test_render() -> None:
    assert "Ada" in render("Ada")
