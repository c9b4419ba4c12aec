import io
import os
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from functools import partial

import httpx2
import openai
import pytest
from mock_endpoint import completion, serving
from PIL import Image, ImageCms

import harness
from harness import toolkit
from harness.store.workspace import Workspace

KEY = "sk-synthetic/0123456789abcdef"
PROMPTS = [f"prompt {number}" for number in range(12)]


@pytest.fixture
def server():
    with serving(lambda request: request.text.upper()) as server:
        yield server


def endpoint(server, **options):
    return toolkit.ChatEndpoint(
        toolkit.EndpointOptions(**{"url": server.url, "model": "m"} | options), Workspace().cache
    )


def texts(replies):
    return [reply.text for reply in replies]


def test_a_reply_is_paid_for_once_and_outlives_the_cache(server, cli):
    wanted = [prompt.upper() for prompt in PROMPTS * 2]
    assert texts(endpoint(server).ask(PROMPTS * 2, temperature=0)) == wanted
    cli("cache", "prune", "--models")
    Workspace().cache.prune(0)
    replies = endpoint(server).ask(PROMPTS * 2, temperature=0)
    assert texts(replies) == wanted and len(server.requests) == len(PROMPTS)

    for reply, damage in zip(replies, ['{"text": "PRO', "[]", '{"text": 1, "problem": null}'], strict=False):
        reply.file.write_text(damage)
    assert texts(endpoint(server).ask(PROMPTS * 2, temperature=0)) == wanted
    assert len(server.requests) == len(PROMPTS) + 3


def test_whatever_changes_the_request_is_asked_again(server):
    black, red = Image.new("RGB", (2, 3)), Image.new("RGB", (2, 3), "red")
    for _ in range(2):
        endpoint(server).ask(["a", [black, "a"], [red, "a"], [Image.new("RGB", (3, 2)), "a"]])
        endpoint(server).ask(["a"], system="Be brief.")
        endpoint(server).ask(["a"], max_tokens=3)
        endpoint(server, model="other").ask(["a"])
        assert len(server.requests) == 7
    system, limited, other = (request.body for request in server.requests[4:])
    assert system["messages"][0] == {"role": "system", "content": "Be brief."}
    assert limited["max_tokens"] == 3 and other["model"] == "other"


def test_only_the_pixels_are_sent_and_the_user_is_told(server, capsys):
    file, profile = io.BytesIO(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.linear_gradient("L").convert("RGB").save(file, "PNG", icc_profile=profile)
    endpoint(server).ask([[Image.open(file), "a"]])
    [sent] = server.requests[0].images
    assert sent.tobytes() == Image.open(file).tobytes() and not sent.info
    assert f"Images and prompts are being sent to {server.url}. They leave this machine" in capsys.readouterr().err
    endpoint(server).ask([[Image.open(file), "a"]])
    assert not capsys.readouterr().err


def test_requests_in_flight_reach_their_bound_and_never_pass_it(server):
    os.environ["HARNESS_REQUESTS"] = "3"
    together, inside, seen = threading.Barrier(3, timeout=30), set(), []

    def answer(request):
        inside.add(request.text)
        together.wait()
        time.sleep(0.02)
        seen.append(len(inside))
        inside.remove(request.text)
        return "a"

    server.answer = answer
    endpoint(server).ask(PROMPTS)
    assert max(seen) == 3


def test_a_failure_loses_no_reply(server):
    os.environ["HARNESS_RETRIES"] = "2"
    server.answer = lambda request: (429, {"error": "slow down"}) if request.text == PROMPTS[5] else "a"
    with pytest.raises(harness.HarnessError, match=r"status 429 .*slow down.* HARNESS_REQUESTS"):
        endpoint(server).ask(PROMPTS)
    server.answer = lambda request: "a"
    assert texts(endpoint(server).ask(PROMPTS)) == ["a"] * 12
    assert Counter(request.text for request in server.requests) == dict.fromkeys(PROMPTS, 1) | {PROMPTS[5]: 4}


@pytest.mark.parametrize(
    ("answer", "text", "problem", "warning"),
    [
        (completion("A che", "length"), "A che", "cut", "cut short"),
        (completion(None, "length"), "", "cut", "cut short"),
        (completion(None, refusal="I cannot."), "I cannot.", "refused", "refused"),
        (completion("A", "content_filter"), "A", "refused", "refused"),
        ((400, {"error": {"code": "content_filter"}}), "", "refused", "refused"),
        ((400, {"error": {"code": "invalid_prompt"}}), "", "refused", "refused"),
        ((400, {"error": {"code": "image_content_policy_violation"}}), "", "refused", "refused"),
        (completion("A", "content_filter: RECITATION"), "A", "refused", "refused"),
        ((200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), "", "refused", "refused"),
        pytest.param(completion("a" * 20_001), "a" * 20_001, "cut", "cut short", id="over-long"),
        (completion([{"type": "thinking"}, {"type": "text", "text": " A \n"}]), "A", None, None),
    ],
)
def test_a_reply_with_a_problem_is_reported_each_time(server, capsys, answer, text, problem, warning):
    server.answer = lambda request: answer
    for _ in range(2):
        [reply] = endpoint(server).ask(["a"])
        assert (reply.text, reply.problem) == (text, problem)
        assert (f"1 of 1 replies of m came back {warning}" in capsys.readouterr().err) == bool(problem)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("answer", "problem", "requests"),
    [
        (completion(" \n"), "empty", 1),
        (completion("<think>So.</think>"), "empty", 1),
        (completion("A che", "abort"), "failed", 3),
        ((200, {"choices": [{"finish_reason": "error", "message": None}]}), "failed", 3),
    ],
)
def test_an_empty_or_broken_reply_is_asked_for_again(server, answer, problem, requests):
    server.answer = lambda request: answer
    [reply] = endpoint(server).ask(["a"])
    assert (reply.problem, len(server.requests)) == (problem, requests)
    reply.file.write_text('{"text": "", "problem": "empty"}')
    server.answer = lambda request: "A chest."
    assert texts(endpoint(server).ask(["a"])) == ["A chest."]


@pytest.mark.parametrize(
    "text",
    [
        "<think>So.</think> A lung.",
        "So.\n</think>\n\nA lung.",
        "<think>So.</think><answer>A lung.</answer>",
        "<thought>So.</thought>A lung.",
        "◁think▷So.◁/think▷A lung.",
        "[THINK]So.[/THINK]A lung.",
        "<unused94>thought\nSo.<unused95>A lung.",
        [{"type": "reasoning", "text": "So."}, {"type": "text", "text": "A lung."}],
    ],
)
def test_the_answer_holds_no_thinking(server, text):
    server.answer = lambda request: completion(text)
    assert endpoint(server).ask(["a"])[0].answer == "A lung."


def test_a_thought_that_the_template_opened_and_the_limit_cut_is_no_answer(server, capsys):
    server.answer = lambda request: "So.</think>A lung." if request.text == "ends" else completion("So it", "length")
    assert endpoint(server).ask(["cut"])[0].answer == "So it" and "its thoughts" in capsys.readouterr().err
    assert [reply.answer for reply in endpoint(server).ask(["cut", "ends"])] == ["", "A lung."]


def test_a_long_wait_is_obeyed_and_a_very_long_one_is_named(server, monkeypatch):
    waits, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: waits.append(seconds) if seconds > 60 else sleep(0))

    def limited(wait):
        return 429, {}, {"Retry-After-Ms": "", "Retry-After": wait}

    asked = [300, formatdate(time.time() + 900, usegmt=True), 86_400]
    server.answer = lambda request: limited(asked[len(waits)])
    with pytest.raises(harness.HarnessError, match="a wait of 1,440 minutes"):
        endpoint(server).ask(["a"])
    assert waits == pytest.approx([300, 900], abs=100)


def test_fields_that_a_reasoning_model_rejects_are_put_in_its_terms(server, capsys):
    def answer(request):
        for name, code in (("max_tokens", "unsupported_parameter"), ("temperature", "unsupported_value")):
            if name in request.body:
                return 400, {"error": {"param": name, "code": code}}
        return str(request.body["max_completion_tokens"])

    server.answer = answer
    assert texts(endpoint(server).ask(PROMPTS, max_tokens=7, temperature=0)) == ["7"] * 12
    assert capsys.readouterr().err.count("does not accept temperature 0") == 1
    with pytest.raises(harness.HarnessError, match=r"status 400.*temperature"):
        endpoint(server).ask(["a"], max_tokens=7, temperature=0.5)


def test_two_askers_at_once_pay_once(server):
    server.answer = lambda request: time.sleep(0.1) or request.text
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda each: texts(each.ask(PROMPTS)), [endpoint(server), endpoint(server)]))
    assert both == [PROMPTS] * 2 and len(server.requests) == len(PROMPTS)


@pytest.mark.parametrize("status", [200, 307, 400, 401, 403, 404, 429, 500])
def test_the_key_reaches_the_server_and_nothing_else(server, capsys, status):
    os.environ |= {"MY_KEY": f"{KEY}\n", "HARNESS_RETRIES": "1"}
    server.answer = lambda request: f"Your key is {request.key}"
    assert texts(endpoint(server, key_variable="MY_KEY").ask(["a"])) == ["Your key is [key]"]
    server.answer = lambda request: (status, {"error": f"bad {request.key}"}, {"Location": f"{server.url}/moved"})
    with pytest.raises(harness.HarnessError, match=server.url) as raised:
        endpoint(server, key_variable="MY_KEY").ask(["b"])
    assert {request.key for request in server.requests} == {KEY}
    assert len(server.requests) == 2 + (status in (429, 500))
    stored = [path.read_text() for path in Workspace().root.rglob("*") if path.is_file()]
    assert len(stored) == 1
    assert KEY not in "".join([*traceback.format_exception(raised.value), *capsys.readouterr(), *stored])


@pytest.mark.parametrize(
    "options",
    [
        {"url": "http://me:SECRET@127.0.0.1:{port}/v1"},
        {"url": "http://SECRET@127.0.0.1:{port}/v1"},
        {"url": "http://127.0.0.1:{port}/v1?key=SECRET"},
        {"url": "127.0.0.1:{port}/SECRET"},
        {"url": "http://127.0.0.1:SECRET/v1"},
        {"key_variable": "sk-SECRET"},
    ],
)
def test_a_secret_among_the_options_is_refused_and_not_repeated(server, options):
    with pytest.raises(ValueError, match=next(iter(options))) as raised:
        endpoint(server, **{name: value.format(port=server.server_port) for name, value in options.items()})
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("HARNESS_REQUESTS", "0"),
        ("HARNESS_RETRIES", "few"),
        ("HARNESS_TIMEOUT", "nan"),
        ("MY_KEY", "a\nSECRET"),
    ],
)
def test_a_bad_environment_variable_is_named_before_anything_is_sent(server, variable, value):
    os.environ |= {"MY_KEY": KEY, variable: value}
    with pytest.raises(harness.InputError, match=variable) as raised:
        endpoint(server, key_variable="MY_KEY").ask(["a"])
    assert "SECRET" not in str(raised.value) and not server.requests


OPENAIS = {"OPENAI_API_KEY": "SECRET-key", "OPENAI_ORG_ID": "SECRET-org", "OPENAI_PROJECT_ID": "SECRET-project"}


@pytest.mark.parametrize("variable", [None, "MY_KEY", "OPENAI_API_KEY"])
def test_another_server_gets_only_the_key_that_was_named(server, variable):
    os.environ |= OPENAIS | {"MY_KEY": KEY, "OPENAI_CUSTOM_HEADERS": "X-Token: SECRET\nAuthorization: Bearer SECRET"}
    server.answer = lambda request: (401, {})
    with pytest.raises(harness.HarnessError, match=f"variable {variable}" if variable else "no key.*key_variable"):
        endpoint(server, key_variable=variable).ask(["a"])
    [request] = server.requests
    assert request.key == os.environ.get(str(variable), "")
    assert "SECRET" not in str(
        {name: each for name, each in request.headers.items() if each != f"Bearer {request.key}"}
    )


@pytest.mark.parametrize(
    ("url", "is_openai"),
    [
        ("https://api.openai.com/v1", True),
        ("https://EU.api.openai.com:443/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://example.org/api.openai.com/v1", False),
        ("https://myapi.openai.com/v1", False),
    ],
)
def test_only_openais_own_host_gets_its_variables(server, monkeypatch, url, is_openai):
    """The transport answers in this process, so nothing is sent anywhere."""
    os.environ |= OPENAIS
    seen = []
    transport = httpx2.MockTransport(lambda sent: seen.append(sent) or httpx2.Response(200, json=completion("A")[1]))
    offline = partial(openai.DefaultHttpxClient, transport=transport, trust_env=False)
    monkeypatch.setattr(openai, "DefaultHttpxClient", offline)
    assert texts(endpoint(server, url=url).ask(["a"])) == ["A"]
    assert [secret in str(seen[0].headers.raw) for secret in OPENAIS.values()] == [is_openai] * 3
