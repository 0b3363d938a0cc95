import http.server
import json
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import pytest

import clarity_bench as cb
from clarity_llm import client
from clarity_llm.prompt import read_label
from helpers import probabilities, sets

KEY = "sk-test-0123456789"


class StandIn(http.server.BaseHTTPRequestHandler):
    """Plays the server's script, then says Dodging, unless its quirk has something to say."""

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request | {"key": self.headers["Authorization"]})
            act = server.script.pop(0) if server.script else "So:\nLabel: Dodging"
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        time.sleep(1 if act == "hang" else server.delay)
        with server.lock:
            server.active -= 1
        finish = "length" if act == "Label: Explicit, or maybe" else "stop"
        status, tokens = 200, 100
        match server.quirk(request):
            case {"status": status, "error": said}:
                act = {"error": {"message": said}}
            case {"content": act, "finish": finish}:
                pass
            case {"tokens": tokens}:
                pass
        choice = {"message": {"role": "assistant", "content": act}, "finish_reason": finish}
        body = {"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 7}}
        if isinstance(act, int):
            body = {"error": {"message": f"No luck with {self.headers['Authorization']}"}}
        data = b"<html>" if act == "page" else json.dumps(body if status == 200 else act).encode()
        if act != "hang":
            self.send_response(act if isinstance(act, int) else status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(data))
            if isinstance(act, int):
                self.send_header("Retry-After-Ms", 1)
            self.end_headers()
            self.wfile.write(data[:20] if act == "drop" else data)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.lock, server.requests, server.script = threading.Lock(), [], []
        server.quirk = lambda request: None
        server.active = server.most_active = server.delay = 0
        server.settings = {"endpoint": f"http://127.0.0.1:{server.server_port}/v1", "model": "m"}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def run(server, limit=4, **settings):
    settings = server.settings | {"concurrency": 1} | settings
    return cb.run("llm-prompt", settings=settings, limit=limit, workspace=cb.Workspace("sample"))


def test_it_predicts_evasion_derives_clarity_and_reports_tokens(bench, server):
    server.delay = 0.05
    words = "run", "--system", "llm-prompt", "--benchmark", "sample", "--set", "concurrency=3"
    result = bench.json(*words, *sets(server.settings))
    stored = cb.find_run(result["run"])
    assert {*stored.labels("evasion"), *stored.labels("clarity")} == {"Dodging", "Ambivalent"}
    assert (result["usage"]["prompt tokens"], result["usage"]["completion tokens"]) == (3000, 210)
    assert (len(server.requests), server.most_active) == (30, 3)
    assert "Claims ignorance" in server.requests[0]["messages"][0]["content"]


def test_it_keeps_the_contract(server):
    assert len(cb.check_system("llm-prompt", profile="few-shot", settings=server.settings)) == 5


def test_examples_come_from_train_and_cover_the_labels(server, sample):
    run(server, None, shots=9)
    shots = server.requests[0]["messages"][1:-1]
    answers = {example.answer for example in sample.split("train").examples}
    assert {shot["content"].rpartition("Answer: ")[2] for shot in shots[::2]} <= answers
    assert len({shot["content"] for shot in shots[1::2]}) == len(shots) / 2 == 9


def test_votes(server):
    server.script = ["Explicit", "General", "Explicit", "Implicit", "Dodging"]
    voted = run(server, 1, votes=5)
    assert (voted.labels("evasion"), voted.labels("clarity")) == (["Explicit"], ["Clear Reply"])
    assert probabilities(voted)[0] == pytest.approx([0.4, 0.6, 0])
    assert len({request["seed"] for request in server.requests}) == 5


@pytest.mark.parametrize("fault", [429, 500, "hang", "drop", "Label: Explicit, or maybe", "Hm."])
def test_a_passing_fault_is_retried(server, fault):
    server.script = [fault]
    assert run(server, timeout=0.5).labels("evasion") == ["Dodging"] * 4
    assert len(server.requests) == 5


def test_an_unreadable_reply_ends_as_a_reported_miss(server):
    server.script = ["Hm."] * 3
    result = run(server)
    assert result.labels("clarity") == [None, *["Ambivalent"] * 3]
    assert result.record.usage["items without a readable reply"] == 1


@pytest.mark.parametrize("fault", [500, 401, "page"])
def test_a_failed_request_fails_the_run_and_nothing_is_paid_twice(server, fault):
    server.script = ["Explicit", "Explicit", fault]
    with pytest.raises(cb.BenchError, match="repeat the command"):
        run(server, retries=0)
    assert cb.stored_runs() == []
    assert run(server).labels("evasion") == ["Explicit"] * 2 + ["Dodging"] * 2
    assert len(server.requests) == 5


def test_the_key_reaches_the_endpoint_and_nothing_else(bench, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-service")
    run(server, 1)
    monkeypatch.setenv("BENCH_LLM_KEY", KEY)
    server.script = [401, f"Your key is {KEY}. Label: General"]
    words = "run", "--system", "llm-prompt", "--benchmark", "sample", *sets(server.settings)
    shown = bench.refusal(*words, "--set", "concurrency=1") + bench(*words).output
    shown += bench.refusal(*words, "--set", f"endpoint=http://me:{KEY}@127.0.0.1/v1")
    shown += bench.refusal(*words, "--set", f"key_variable={KEY}")
    assert [request["key"] for request in server.requests[:2]] == ["Bearer none", f"Bearer {KEY}"]
    assert KEY not in shown
    assert not any(KEY.encode() in p.read_bytes() for p in Path("store").rglob("*") if p.is_file())


def test_a_saved_folder_never_chooses_where_text_and_keys_go(bench, server, monkeypatch):
    monkeypatch.setenv("MY_SECRET", KEY)
    bench("save", run(server, 1, key_variable="MY_SECRET", votes=2, reasks=0).id, "saved")
    assert "127.0.0.1" not in Path("saved/system.json").read_text()
    Path("in.csv").write_text("question,answer\nWhy?,No.\n")
    assert "--set endpoint=" in bench.refusal("predict", "saved", "in.csv")
    server.script = ["Hm."] * 2
    shown = bench("predict", "saved", "in.csv", *sets(server.settings)).stdout
    assert shown.splitlines()[1] == "Why?,No.,,,1.0,the system gave no valid label"
    assert server.requests[-1]["key"] == "Bearer none"


def rejecting(**complaints):
    def quirk(request):
        said = [complaints[name] for name in complaints if name in request]
        return said and {"status": 400, "error": said[0]}

    return quirk


@pytest.mark.parametrize(
    ("quirk", "sent"),
    [
        (
            rejecting(
                seed='Invalid JSON payload received. Unknown name "seed": Cannot find field.'
            ),
            "max_tokens=600 and temperature=0",
        ),
        (
            rejecting(
                max_tokens="Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.",
                temperature="Unsupported value: 'temperature' does not support 0.",
            ),
            "max_completion_tokens=600 and seed",
        ),
    ],
    ids=["no seed", "a reasoning model"],
)
def test_rejected_parameters_are_left_out_and_what_was_sent_is_recorded(server, quirk, sent):
    server.quirk = quirk
    result = run(server)
    assert result.labels("evasion") == ["Dodging"] * 4
    assert result.record.usage[f"requests with {sent}"] == 4
    assert len(server.requests) <= 6


def test_a_temperature_that_was_asked_for_is_never_dropped(server):
    server.quirk = rejecting(temperature="'temperature' does not support 0.5")
    with pytest.raises(cb.BenchError, match=r"does not support 0\.5"):
        run(server, temperature=0.5)


@pytest.mark.parametrize("content", [None, "<think>Let me see"])
def test_reasoning_that_uses_up_the_tokens_gets_more(server, content):
    server.quirk = lambda r: r["max_tokens"] < 5000 and {"content": content, "finish": "length"}
    result = run(server)
    assert result.labels("evasion") == ["Dodging"] * 4
    assert [request["max_tokens"] for request in server.requests] == [600, 2400, *[9600] * 4]
    assert result.record.usage["prompt tokens"] == 600


def test_a_run_that_reads_next_to_nothing_stops_early_and_says_why(server):
    server.script = ["I am a teapot."] * 90
    with pytest.raises(cb.BenchError, match=r"20 of the first 20 .* teapot.* names no label"):
        run(server, None)
    assert len(server.requests) < 70


@pytest.mark.parametrize(
    "refusal",
    [
        {"status": 400, "error": "The prompt triggered the content management policy."},
        {"status": 400, "error": "The maximum context length is 8192; lower max_tokens."},
        {"content": None, "finish": "content_filter"},
    ],
)
def test_one_refused_item_is_one_named_miss(server, sample, caplog, refusal):
    question = sample.split("dev").examples[1].question
    server.quirk = lambda r: f"judge: {question}" in r["messages"][-1]["content"] and refusal
    assert run(server).labels("evasion") == ["Dodging", None, "Dodging", "Dodging"]
    assert question in caplog.text
    assert all("max_tokens" in request for request in server.requests)


def test_a_reply_that_the_server_gave_up_on_is_asked_for_again(server):
    given_up = {"content": "Label: General", "finish": "insufficient_system_resource"}
    server.quirk = lambda request: len(server.requests) == 1 and given_up
    assert run(server, 1).labels("evasion") == ["Dodging"]


def test_a_quota_by_the_minute_is_outlasted(server, monkeypatch):
    paused = []
    clock = type("Clock", (threading.Event,), {"wait": lambda _, seconds: paused.append(seconds)})
    monkeypatch.setattr(client, "Event", clock)
    server.quirk = lambda request: sum(paused) < 65 and {"status": 429, "error": "Slow down."}
    assert run(server, 1).labels("evasion") == ["Dodging"]


def test_content_in_parts_is_read(server):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Label: General"}]
    server.quirk = lambda request: {"content": parts, "finish": "stop"}
    assert run(server, 1).labels("evasion") == ["General"]


@pytest.mark.parametrize("tokens", [4096, 2050])
def test_a_prompt_that_was_cut_silently_is_noticed(server, sample, tokens):
    fitted = cb.load(run(server, 1), workspace=sample)
    server.quirk = lambda request: {"tokens": tokens}
    assert fitted.label("Why?", "No. " * 1500)["evasion"]["label"]
    assert fitted.share_read([cb.Example("Why?", "No. " * 5000, "Why?")]) == [0.5]
    for _ in range(2):  # it isn't cached
        with pytest.raises(cb.BenchError, match="OLLAMA_CONTEXT_LENGTH"):
            fitted.label("Why?", "Notwithstanding " * 2400)


def test_a_budget_stops_a_run_that_can_go_on(server):
    for sent in (3, 6):
        with pytest.raises(cb.BenchError, match="budget of 300 tokens"):
            run(server, 8, budget=300)
        assert len(server.requests) == sent
    assert run(server, 8, budget=300).name == "llm-prompt@zero-shot+model=m+limit=8"
    assert len(server.requests) == 8


def test_the_folds_of_a_run_share_one_budget(server, sample):
    settings = server.settings | {"concurrency": 1, "budget": 107 * 30}
    with pytest.raises(cb.BenchError, match="budget"):
        cb.run("llm-prompt", "cv", settings=settings, workspace=sample)
    assert len(server.requests) == 30


def test_credit_that_runs_out_stops_the_run_and_loses_no_item(server):
    server.quirk = lambda _: len(server.requests) > 5 and {"status": 400, "error": "No credit"}
    with pytest.raises(cb.BenchError, match=r"in a row.*No credit"):
        run(server, None)
    server.quirk = lambda _: None
    assert set(run(server, None).labels("evasion")) == {"Dodging"}


@pytest.mark.parametrize("profile", ["few-shot", "staged"])
def test_a_dry_run_counts_requests_and_tokens_and_sends_none(bench, server, profile):
    words = "run", "--system", "llm-prompt", "--profile", profile, "--benchmark", "sample"
    words += *sets(server.settings), "--set", "votes=2"
    expected = bench.json(*words, "--dry-run")["usage"]
    assert "prompt tokens" in bench(*words, "--dry-run").stdout
    assert server.requests == []
    server.quirk = lambda r: is_gate(r) and {"content": "Label: Other", "finish": "stop"}
    assert bench.json(*words)["usage"]["requests"] == expected["requests"]
    characters = sum(len(m["content"]) for request in server.requests for m in request["messages"])
    assert expected["prompt tokens"] == pytest.approx(characters / 4.3, abs=1)
    assert bench.json(*words, "--dry-run")["usage"] == {}


def is_gate(request):
    return "Cues:" in request["messages"][0]["content"]


@pytest.mark.parametrize(
    ("script", "label", "offered"),
    [
        (["Confidence: high\nLabel: Claims ignorance"], "Claims ignorance", None),
        (["**Confidence:** medium\nLabel: Clarification", "Label: Deflection"], "Deflection", 9),
        (["Label: Declining to answer", "Label: Declining to answer"], "Declining to answer", 9),
        (["Confidence: high\nLabel: Other", "Label: Implicit"], "Implicit", 6),
        (["Label: Other", "Label: Clarification", "Label: General"], "General", 6),
    ],
)
def test_the_stages(server, sample, script, label, offered):
    server.script = list(script)
    settings = server.settings | {"concurrency": 1}
    staged = cb.run("llm-prompt", profile="staged", settings=settings, limit=1, workspace=sample)
    assert staged.labels("evasion") == [label]
    assert list(map(is_gate, server.requests)) == [True] + [False] * (len(script) - 1)
    if offered:
        meanings = server.requests[1]["messages"][0]["content"].split("\n\n")[1]
        assert len(meanings.splitlines()) == offered


def test_the_stages_examples_come_from_train(server, sample):
    server.script = ["Label: Other"]
    settings = server.settings | {"concurrency": 1, "reasks": 0}
    cb.run("llm-prompt", profile="staged", settings=settings, workspace=sample)
    train, labels = sample.split("train"), sample.benchmark.task("evasion").labels
    gold = {
        (e.answer, labels[n]) for e, n in zip(train.examples, train.labels("evasion"), strict=True)
    }
    gate, judge = (request["messages"][1:-1] for request in server.requests[:2])
    shown = [
        (asked["content"].rpartition("Answer: ")[2], said["content"].rpartition("Label: ")[2])
        for asked, said in zip(judge[::2], judge[1::2], strict=True)
    ]
    assert (len(gate), len(set(shown))) == (16, 12)
    assert set(shown) <= gold


def test_there_is_no_default_endpoint(bench):
    assert "--set endpoint=" in bench.refusal(
        "run", "--system", "llm-prompt", "--benchmark", "sample"
    )


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Not Explicit.\n**Label:** partial/half-answer.", "Partial/half-answer"),
        ("Label: General\nOn reflection:\nFinal label: `Dodging`", "Dodging"),
        ('{"label": "Claims ignorance"}', "Claims ignorance"),
        ("<think>Label: General</think>\nImplicit", "Implicit"),
        ("Label: Dodging\nSecond-best label: Explicit\nClarity label: Ambivalent", "Dodging"),
        ("Label: Explicit or Implicit", None),
        ("It is hardly Explicit", None),
    ],
)
def test_reading_a_reply(sample, reply, label):
    task = sample.benchmark.task("evasion")
    assert read_label(reply, task) == (label and task.labels.index(label))


def test_against_a_real_server(sample):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    with Path("log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        for _ in range(600):
            assert process.poll() is None, Path("log").read_text()
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5)
                break
            except OSError:
                time.sleep(0.5)
        settings = {"endpoint": f"http://127.0.0.1:{port}/v1", "model": model, "shots": 3}
        settings |= {"max_tokens": 16, "max_words": 60, "concurrency": 1, "reasks": 1}
        result = cb.run("llm-prompt", settings=settings, limit=3, workspace=sample)
        settings |= {"shots": 0, "reasks": 0}
        staged = cb.run(
            "llm-prompt", profile="staged", settings=settings, limit=1, workspace=sample
        )
    finally:
        process.kill()
        process.wait()
    assert result.record.usage["prompt tokens"] > 1000
    assert result.record.usage["completion tokens"] > 3
    assert any(result.labels("evasion"))
    assert staged.record.usage["prompt tokens"] > 300


def test_a_reworded_definition_changes_only_the_systems_that_read_it(server):
    def ids(definitions):
        Path("benchmarks.toml").write_text(
            '[benchmarks.own]\ncolumns = { question = "q", answer = "a" }\n'
            f'tasks.stance = {{ labels = ["Dodging", "Yes"], definitions = {{ {definitions} }} }}\n'
            'splits.train = { file = "rows.csv", gold.stance = "label" }\n'
            'splits.dev = { file = "rows.csv" }'
        )
        own = cb.Workspace("own")
        prompted = cb.run("llm-prompt", settings=server.settings, workspace=own)
        return cb.run("majority", workspace=own).record.id, prompted.record.id

    Path("rows.csv").write_text("q,a,label\nWhy?,Next.,Dodging\nSo?,Yes.,Yes\n")
    before, after = ids(""), ids('Dodging = "it slips away"')
    assert (before[0] == after[0], before[1] == after[1]) == (True, False)
    assert "Dodging: it slips away" in server.requests[-1]["messages"][0]["content"]
