"""The page on a phone, and its contrast."""

import pytest
from browsing import box, job, press, start_cover, tab, takes

expect = pytest.importorskip("playwright.sync_api").expect

TABS = "Convert", "Sing", "Speak", "Train", "Voices"
UNFOLD = "() => document.querySelectorAll('details').forEach(each => each.open = true)"
# The lowest of WCAG's contrast ratios, over each text and placeholder that is shown.
LOWEST_CONTRAST = """() => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const light = colour => channels(colour).slice(0, 3).map(x => x / 255)
        .map(x => x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4)
        .reduce((sum, x, index) => sum + x * [0.2126, 0.7152, 0.0722][index], 0.05);
    const behind = node => {
        const colour = getComputedStyle(node).backgroundColor;
        return channels(colour)[3] === 0 ? behind(node.parentElement) : colour;
    };
    const ratios = [...document.querySelectorAll("body *")].filter(node => node.checkVisibility()).flatMap(node => {
        const hasText = [...node.childNodes].some(each => each.nodeType === Node.TEXT_NODE && each.data.trim());
        const styles = [hasText && getComputedStyle(node), node.placeholder && getComputedStyle(node, "::placeholder")];
        return styles.filter(Boolean).map(style => light(style.color) / light(behind(node)));
    });
    return Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)));
}"""


def test_on_a_phone_names_are_whole_buttons_are_large_and_progress_is_in_sight(server, alto, visit):
    page, name = visit(), "A_very_long_name_for_the_second_verse_of_our_song_final_mix_v12.wav"
    page.set_viewport_size({"width": 390, "height": 664})
    with server.holding_covers():
        start_cover(page, name)
        for top in (0, 10_000):
            page.evaluate(f"scrollTo(0, {top})")
            expect(job(page, name).get_by_role("progressbar")).to_be_in_viewport(ratio=1)
            expect(job(page, name).get_by_role("button")).to_be_in_viewport(ratio=1)
        page.evaluate("scrollTo(0, 0)")
    press(page.locator("#jobs"), "Show")
    expect(takes(page)).to_be_in_viewport()

    shown = box(page, "Vocal or song").locator(".name")
    assert shown.inner_text() == name and shown.evaluate("node => node.scrollWidth <= node.clientWidth")
    size = page.get_by_role("button", name=f"Take out {name}").bounding_box()
    assert min(size["width"], size["height"]) >= 44
    page.evaluate(UNFOLD)
    for place in TABS:
        tab(page, place)
        assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth"), place
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert 4.5 <= page.evaluate(LOWEST_CONTRAST) < 21, (place, scheme)


def test_on_a_laptop_each_first_screen_has_only_a_few_controls(server, alto, visit):
    page = visit()
    for place, button in zip(TABS, ("Convert", "Sing", "Speak", "Start training")):
        tab(page, place)
        assert page.get_by_role("tabpanel").locator(".field").filter(visible=True).count() <= 4
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight"), place
        expect(page.get_by_role("button", name=button, exact=True)).to_be_in_viewport(ratio=1)
