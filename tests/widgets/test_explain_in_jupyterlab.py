"""`sl.explain` in real JupyterLab."""

from playwright.sync_api import expect

import subagent_lab as sl
from subagent_lab.text.words import format_usd
from tests.explain.logs import ODD, write_history
from tests.widgets.jupyterlab import run_cells, wait_for_kernel


def test_a_click_zooms_and_a_reopened_notebook_has_the_graph_without_the_prompts(lab, tmp_path):
    profile = sl.load(write_history(tmp_path)).profile
    results = profile.query("session == 'shop' and prompt == 1 and part == 'tool results'")["cost_usd"].sum()
    page = lab.notebook(f"import subagent_lab as sl\nsl.explain(sl.load({str(tmp_path)!r}))", width=1024)
    run_cells(page)
    boxes, heading = page.locator("button.sl-box:visible"), page.locator(".sl-graph .sl-title:visible")

    def width(box):
        return box.bounding_box()["width"] / boxes.first.bounding_box()["width"]

    prompt = boxes.filter(has_text=f"1. {ODD}")
    expect(prompt).to_have_count(1)
    assert width(prompt) < 0.99
    wait_for_kernel(page)  # the widget can show a moment before its cell has ended
    prompt.click()
    expect(heading).to_have_text(f"1. {ODD}")
    expect(page.locator(".sl-timeline:visible .sl-zoomed")).to_be_visible()
    assert width(prompt) == 1
    expect(page.locator(".sl-ui img, .sl-ui mjx-container")).to_have_count(0)

    boxes.first.click()
    expect(heading).to_have_text("All logged work")
    prompt.click()
    expect(heading).to_have_text(f"1. {ODD}")
    boxes.filter(has_text="Tool results").click()
    expect(page.locator("button.sl-line:visible")).to_have_count(2)
    expect(page.locator(".sl-graph:visible")).to_contain_text(format_usd(results))

    page.wait_for_function(
        "() => document.querySelector('.sl-snapshot .sl-title')?.textContent == 'Tool results'"
    )
    assert "SECRET" not in lab.save(page).read_text(encoding="utf-8")
    page = lab.reopen(page)
    expect(page.locator("div.sl-box:visible").filter(has_text="Prompt 1")).to_have_count(1)
    expect(page.locator(".sl-graph:visible")).to_contain_text(format_usd(results))
    expect(page.get_by_text("Error displaying widget").locator("visible=true")).to_have_count(0)
    page.close()
