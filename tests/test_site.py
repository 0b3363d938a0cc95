"""The site and the single-file pages, in a real browser."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

import clarity_bench as cb
from helpers import ROOT, SAMPLE, edit_rows
from pages import Visitor, describe

SCRIPT = "</script><script>window.hacked=1</script><img src=x onerror='window.hacked=1'>"
ANSWER = f"{SCRIPT} We didn\u2019t meet at the café.  It was &amp; is closed."
NAME = '"><b>a&b=c#d</b>'
AXE = ROOT / ".ci/node_modules/axe-core/axe.min.js"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A site with hostile text, an ablation, a committed run, and the single-file pages."""
    root = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setenv("BENCH_RUNS_DIR", str(root / "store"))
        shutil.copytree(SAMPLE, "own")
        declared = (ROOT / "benchmarks.toml").read_text()
        table = declared[declared.index("[benchmarks.sample]") :].partition("\n#")[0]
        Path("benchmarks.toml").write_text(table.replace("sample", "own"))
        describe(root / "own", lambda number: {"speaker": [NAME, "Ms Secret"][number % 2]})
        changes = {"question": SCRIPT, "interview_answer": ANSWER}
        edit_rows(root / "own/dev.jsonl", lambda rows: [row.update(changes) for row in rows[:3]])
        workspace = cb.Workspace("own")
        run = cb.run("tfidf", workspace=workspace)
        cb.run("tfidf", settings={"c": 0.01}, workspace=workspace)
        Path("file").write_text("Ambivalent\nClear Reply\n" * 15)
        other = cb.score("file", name=NAME, workspace=workspace)
        elsewhere = cb.Workspace("own", runs_dir="elsewhere")
        cb.run("majority", "test", workspace=workspace)
        (folder, *_) = cb.publish(
            cb.run("majority", "cv", workspace=elsewhere), workspace=elsewhere
        )
        add_epochs(folder / "run.json")
        cb.site("site", workspace=workspace)
        cb.site("public", public=True, workspace=workspace)
        cb.analyze(run, workspace=workspace).save("site/analysis.html")
        cb.compare(run, other, workspace=workspace).save("site/pair.html")
        cb.leaderboard(workspace=cb.Workspace(runs_dir="none")).save("site/boards.html")
        test = cb.compare(run, other, workspace=workspace).pairs[0]
    committed = next(root.glob("site/run-*-committed.html")).name
    return SimpleNamespace(root=root, run=run, other=other, committed=committed, test=test)


def add_epochs(path):
    """As if the committed run had been a neural one."""
    document = json.loads(path.read_text())
    for fit in document["fits"]:
        fit |= {"epochs": [{"loss": 2.0}, {"loss": 1.5}, {"loss": 1.4}], "best_epoch": 2}
    path.write_text(json.dumps(document))


@pytest.fixture
def visitor(browser, built):
    visitor = Visitor(browser, built.root / "site")
    yield visitor
    visitor.leave()


def each_kind_of_page(built):
    run, other = built.run.id, built.other.id
    return [
        "index.html",
        "runs.html",
        f"run-{run}.html#task=evasion",
        built.committed,
        f"items-dev.html#run={run}&against={other}&search=the",
        f"items-dev.html#run={run}&task=evasion&item=1",
        "boards.html#task=evasion",
        "pair.html",
    ]


LISTS = """async (addresses) => {
    const found = [];
    document.body.hidden = true; // which spares drawing each
    for (const address of addresses) {
        await new Promise((done) => {
            addEventListener("hashchange", () => setTimeout(done), { once: true });
            location.hash = `${address}&shown=1000&visit=${found.length}`;
        });
        found.push({
            ids: [...document.querySelectorAll(".item")].map((each) => each.dataset.id),
            form: Object.fromEntries(new FormData(document.getElementById("filters"))),
        });
    }
    return found;
}"""
"""Visits each of these addresses within a page, and gives its list and its form there."""


@pytest.mark.parametrize("single", [False, True], ids=["site", "single file"])
def test_every_cell_of_a_matrix_equals_its_list_of_items(visitor, built, single):
    page = visitor.open("analysis.html" if single else f"run-{built.run.id}.html")
    cells = page.eval_on_selector_all(
        ".matrix td", "all => all.map(cell => [cell.textContent, cell.querySelector('a')?.hash])"
    )
    assert len(cells) == 3 * 3 + 9 * 9
    assert all(count == "0" for count, address in cells if not address)
    cells = [(int(count), address) for count, address in cells if address]
    page.locator(".matrix a").first.click()
    expect(page.locator("#count")).to_be_in_viewport()
    assert visitor.count() == cells[0][0]
    seen = {"clarity": [], "evasion": []}
    lists = page.evaluate(LISTS, [address for _, address in cells])
    for (count, _), found in zip(cells, lists, strict=True):
        task, gold, predicted = (found["form"][key] for key in ("task", "gold", "predicted"))
        assert len(found["ids"]) == count
        for row in map(built.run.items.ids.index, found["ids"]):
            assert built.run.labels(task)[row] == predicted
            assert built.run.scores[task].right[row] == (gold == predicted)
        seen[task] += found["ids"]
    assert all(sorted(ids) == sorted(built.run.items.ids) for ids in seen.values())


@pytest.mark.parametrize("folder", ["site", "public"])
def test_every_internal_link_leads_to_what_it_names(browser, built, folder):
    visitor = Visitor(browser, built.root / folder)
    fragments, waiting = {"index.html": set()}, ["index.html"]
    while waiting:
        page = visitor.open(waiting.pop())
        for url in page.eval_on_selector_all(
            "a[href]", "all => all.map(a => new URL(a.getAttribute('href'), location).href)"
        ):
            name = Path(urlsplit(url).path).name
            waiting += [name] if name not in fragments else []
            fragments.setdefault(name, set()).add(urlsplit(url).fragment)
    assert set(fragments) == set((visitor.folder / ".bench-site").read_text().split())
    for name, each in fragments.items():
        addresses = sorted(filter(None, each))
        if name.startswith("items-"):
            lists = visitor.open(name).evaluate(LISTS, addresses)
            for address, found in zip(addresses, lists, strict=True):
                asked = dict(parse_qsl(address))
                assert asked.pop("item", found["ids"] and found["ids"][0]) in [*found["ids"], []]
                assert asked.items() <= found["form"].items()
        else:
            html = (visitor.folder / name).read_text()
            for key, _, value in (address.partition("=") for address in addresses):
                assert (f'data-{key}="{value}"' if value else f'id="{key}"') in html
    visitor.leave()


def test_a_slices_count_equals_its_list(visitor, built):
    page = visitor.open(f"run-{built.run.id}.html")
    cells = page.eval_on_selector_all(
        ".slices td:nth-child(2) a", "all => all.map(a => [a.text, a.hash])"
    )
    assert any("speaker" in address for _, address in cells)
    lists = visitor.open("items-dev.html").evaluate(LISTS, [address for _, address in cells])
    assert [len(found["ids"]) for found in lists] == [int(count) for count, _ in cells]


@pytest.mark.skipif(
    not AXE.exists(), reason="needs axe-core: npm install --no-save --prefix .ci axe-core"
)
@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (375, "dark")])
def test_axe_finds_nothing_serious(browser, built, width, theme):
    options = {"viewport": {"width": width, "height": 800}, "color_scheme": theme}
    visitor = Visitor(browser, built.root / "site", **options)
    visitor.page.add_init_script(path=AXE)
    for address in each_kind_of_page(built):
        found = visitor.open(address).evaluate("axe.run({resultTypes: ['violations']})")
        serious = [
            each for each in found["violations"] if each["impact"] in ("serious", "critical")
        ]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], address
    visitor.leave()


def test_each_page_fits_a_phone_and_shows_hostile_text_as_text(visitor, built):
    visitor.page.set_viewport_size({"width": 360, "height": 700})
    for address in each_kind_of_page(built):
        page = visitor.open(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.evaluate("window.hacked ?? document.querySelector('img[src=x]')") is None
    assert NAME in visitor.open("index.html").locator(".name").all_text_contents()
    expect(visitor.open(f"run-{built.other.id}.html").locator("h1")).to_have_text(NAME)


def test_the_back_button_and_a_reload_keep_filters_and_list_together(visitor, built):
    page = visitor.open(f"items-dev.html#run={built.run.id}")
    everything = visitor.listed()
    page.select_option("[name=outcome]", "errors")
    errors = visitor.listed()
    assert len(errors) == (~built.run.scores["clarity"].right).sum()
    page.locator("[name=search]").press_sequentially("café")
    found = visitor.listed()
    page.reload()
    assert (visitor.listed(), page.input_value("[name=search]")) == (found, "café")
    page.go_back()
    assert (visitor.listed(), page.input_value("[name=search]")) == (errors, "")
    page.go_back()
    assert (visitor.listed(), page.input_value("[name=outcome]")) == (everything, "all")
    assert everything[: len(errors)] == errors
    visitor.open("items-dev.html#run=gone&task=x&gold=y&slice=z&outcome=w&item=v&shown=u")
    assert visitor.count() == 30


def test_search_overlooks_spaces_and_quotes_finds_ids_and_highlights(visitor):
    page = visitor.open("items-dev.html")
    searches = {
        "didn't meet ": "didn\u2019t meet",
        " CAFE. it": "café.  It",
        "<img src=x": "<img src=x",
    }
    for typed, marked in searches.items():
        page.fill("[name=search]", typed)
        assert sorted(visitor.listed()) == ["0", "1", "2"]
        assert page.locator(".item mark").last.text_content() == marked
    for typed in ("(", "\\", "[a-", ".*"):
        page.fill("[name=search]", typed)
        assert visitor.listed() == []
    page.select_option("[name=predicted]", "Clear Non-Reply")
    page.fill("[name=search]", "17 ")
    assert (visitor.listed()[0], page.text_content(".item mark")) == ("17", "17")


def test_an_item_opens_by_keyboard_with_its_text_annotators_and_every_run(visitor, built):
    page = visitor.open(f"items-dev.html#run={built.run.id}&task=evasion&search=café")
    first, second, _ = visitor.listed()
    page.locator(".item a").first.press("Enter")
    assert page.text_content("#reader .answer") == ANSWER
    gold, runs = page.locator("#reader tbody").all()
    score, row = built.run.scores["evasion"], int(first)
    given = gold.locator("td:last-child").all_text_contents()
    assert given[:3] == [score.labels[label] for label in score.gold[row]]
    assert runs.locator("th").all_text_contents() == ["tfidf@default", "tfidf@default+c=0.01"]
    shares = list(map(float, runs.locator("tr:first-child .share").all_text_contents()))
    expected = built.run.items.predictions["evasion"].probabilities[row]
    assert shares == pytest.approx(expected, abs=0.006)
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.locator("#reader-title")).to_have_text(f"Item {second}")
    page.keyboard.press("Escape")
    expect(page.locator(".item a").first).to_be_focused()
    assert "item=" not in page.url


def test_two_runs_show_the_test_of_bench_compare_and_the_items_that_differ(visitor, built):
    run, other, test = built.run.id, built.other.id, built.test
    for a, b, sign, only_a in ((run, other, 1, "only_a_right"), (other, run, -1, "only_b_right")):
        page = visitor.open(f"items-dev.html#run={a}&against={b}")
        low, high = sorted(sign * end for end in test["ci95"])
        stated = f"{low:+.3f} to {high:+.3f}; p = {test['p_value']:.4f}".replace("-", "\u2212")
        expect(page.locator("#pair")).to_contain_text(stated)
        expect(page.locator(".masthead [aria-current], h1")).to_have_text(["Compare", "Compare"])
        page.get_by_role("link", name="only A is right").click()
        assert set(visitor.listed()) == set(test[only_a])


def test_a_comparisons_tests_follow_its_tabs(browser, sample):
    runs = [cb.run("tfidf", settings={"c": c}, workspace=sample) for c in (0.1, 1, 10)]
    cb.compare(*runs, workspace=sample).save("pair.html")
    visitor = Visitor(browser, ".")
    page = visitor.open("pair.html#task=evasion")
    expect(page.get_by_role("heading", name="Paired tests")).to_have_text(
        ["Paired tests for evasion"]
    )
    expect(page.get_by_role("columnheader", name="Dodging")).to_be_visible()
    visitor.leave()


def test_sorting_is_as_a_reader_expects(visitor, built):
    def column(table, selector):
        return [text.strip() for text in table.locator(selector).all_text_contents()]

    board = visitor.open("boards.html#task=evasion").locator(".board:visible")
    for best_first in (True, False):
        board.get_by_role("button", name="Macro-F1").click()
        scores = list(map(float, column(board, "tbody tr:not(.under) .score b")))
        assert scores == sorted(scores, reverse=best_first)
        assert all(name.startswith("Annotator") for name in column(board, ".name")[-3:])
    visitor.page.reload()
    assert list(map(float, column(board, "tbody tr:not(.under) .score b"))) == scores
    lengths = visitor.open(built.committed).locator(".slices").first
    bands = column(lengths, "tbody th")
    for expected in (bands, bands[::-1]):
        lengths.get_by_role("button", name="Answer words").click()
        assert column(lengths, "tbody th") == expected
    assert len(bands) > 1


def test_the_front_page_explains_the_labels_and_folds_ablations(visitor):
    page = visitor.open("index.html")
    definition = cb.Workspace().benchmark.tasks["evasion"].definitions["Dodging"]
    expect(page.locator("#labels")).to_contain_text(definition, ignore_case=True)
    ablation = page.locator(".board:visible .under")
    expect(ablation).to_be_hidden()
    page.get_by_role("button", name="1 ablation").press("Enter")
    page.reload()
    expect(ablation).to_contain_text("+c=0.01")
    expect(ablation).to_be_visible()
    page.get_by_role("button", name="Cross-validation").click()
    expect(page.locator(".board:visible .badge")).to_have_text(["committed"])
    page.emulate_media(media="print")
    expect(page.locator(".board:visible")).to_have_count(4)


def test_a_runs_page_has_its_curves_and_a_command_that_makes_it(visitor, built, bench, monkeypatch):
    page = visitor.open(built.committed)
    assert page.locator("svg[aria-label='loss by epoch'] circle").count() == 5 * 3
    command = visitor.open(f"run-{built.run.id}.html").text_content("pre")
    monkeypatch.chdir(built.root)
    assert bench.json(*command.split()[1:])["run"] == built.run.id


def test_a_public_site_has_no_text_gold_or_folder(built):
    pages = "".join(path.read_text() for path in built.root.glob("public/*.html"))
    rows = map(json.loads, (built.root / "own/dev.jsonl").read_text().splitlines())
    texts = [row[key] for row in list(rows)[3:] for key in ("question", "interview_answer")]
    secrets = [json.dumps(text)[1:-1].partition("'")[0][:40] for text in texts]
    secrets = [text for text in secrets if len(text) > 12] + [
        '"gold":',
        '"countedUnder":',
        "Secret",
    ]
    whole = (built.root / "site/items-dev.html").read_text()
    assert all(secret in whole for secret in secrets)
    assert not [secret for secret in [*secrets, str(built.root)] if secret in pages]
    assert f"{built.run.scores['evasion'].macro_f1:.3f}" in pages


def test_without_the_data_the_committed_runs_and_published_rows_make_a_site(bench, browser, own):
    workspace = cb.Workspace("own", runs_dir="elsewhere")
    run = cb.run("tfidf", workspace=workspace)
    cb.publish(run, workspace=workspace)
    shutil.rmtree(own)
    assert "no text" in bench("site", "--benchmark", "own").stderr
    visitor = Visitor(browser, "site")
    page = visitor.open("index.html")
    page.get_by_role("link", name="tfidf@default").click()
    assert page.text_content(".figure") == f"{run.scores['clarity'].macro_f1:.3f}"
    page.get_by_role("link", name="See the predictions").click()
    expect(page.locator(".item")).to_have_count(30)
    visitor.leave()


def test_a_build_replaces_an_earlier_site_and_no_other_file(bench, sample):
    words = "site", "-o", "out", "--benchmark", "sample"
    run = cb.run("majority", workspace=sample)
    assert bench(*words).stdout.strip() == str(Path("out/index.html"))
    Path("out/CNAME").write_text("mine")
    cb.delete(run.id, workspace=sample)
    bench(*words)
    names = {path.name for path in Path("out").iterdir()}
    assert names == {"index.html", "runs.html", "CNAME", ".bench-site"}
    Path("out/.bench-site").unlink()
    assert "isn't from an earlier site" in bench.refusal(*words)
