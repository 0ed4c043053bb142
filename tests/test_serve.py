"""`lsf serve` as a process on loopback, used by a program and by a browser."""

import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import soundfile
from conftest import LSF

from datamodules.corpora import SAMPLE

KIT = SAMPLE.with_name("cat_as_kit.flac")
TEXT = "The cat sat on the mat."


@pytest.fixture(scope="module")
def server():
    command = [*LSF, "serve", "--port=0", "--max-upload=3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.address = process.stdout.readline().split()[-1]
        yield process
        process.terminate()


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.address, timeout=120, trust_env=False) as own:
        yield own


def post(client, audio, text=TEXT, **options):
    return client.post("/assess", data={"text": text}, files={"audio": audio}, **options)


def test_it_answers_as_lsf_score_does_and_describes_that(client, assess):
    answer = post(client, KIT.read_bytes()).json()
    assert answer == json.loads(json.dumps(assess(KIT, TEXT).to_dict()))
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["AssessmentRecord"]["properties"].keys() == answer.keys()
    assert schemas["GradedPhone"]["properties"].keys() == answer["phones"][0].keys()


def test_eight_clients_at_once_get_the_serial_results(client):
    rows = [line.split(",") for line in SAMPLE.read_text().splitlines()[1:9]]

    def ask(row):
        return post(client, SAMPLE.with_name(row[1]).read_bytes(), row[2]).json()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ask, rows))
    assert answers == list(map(ask, rows)) and len({answer["score"] for answer in answers}) > 4


def test_it_listens_on_loopback_and_refuses_other_sites(server, client):
    listening = [c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
    for headers in ({"Origin": "https://other.test"}, {"Origin": "null"}, {"Host": "other.test"}):
        assert post(client, KIT.read_bytes(), headers=headers).status_code == 403
    assert post(client, KIT.read_bytes(), headers={"Origin": server.address[:-1]}).is_success
    assert client.get("/docs").status_code == 404


def test_bad_input_gets_its_cause(client):
    long = io.BytesIO()
    soundfile.write(long, np.zeros(16 * 60 * 8000, np.int16), 8000, format="FLAC")
    for answer, status, cause in (
        (post(client, b"not audio" * 50), 422, "not audio"),
        (post(client, b""), 422, "empty"),
        (post(client, KIT.read_bytes(), "..."), 422, "transcript is empty"),
        (post(client, KIT.read_bytes(), "Yellow birds fly home"), 422, "not found"),
        (client.post("/assess", data={"text": TEXT}), 422, "audio: missing"),
        (post(client, long.getvalue()), 413, "longer than 15 minutes"),
        (post(client, bytes(3_100_000)), 413, "limit of 3 MB"),
    ):
        assert answer.status_code == status and cause in answer.json()["detail"]


def test_an_upload_of_unknown_size_is_cut_off_and_never_reaches_the_disk(server, client):
    def files():
        targets = (str(link.readlink()) for link in Path(f"/proc/{server.pid}/fd").iterdir())
        return {target for target in targets if target.startswith("/")}

    before = files()
    opened = set()

    def body():
        yield b'--x\r\nContent-Disposition: form-data; name="audio"; filename="a"\r\n\r\n'
        for _ in range(32):
            yield bytes(100_000)
            with suppress(FileNotFoundError):  # a socket has just closed
                opened.update(files())

    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert client.post("/assess", content=body(), headers=headers).status_code == 413
    assert opened == before


def test_a_person_records_a_sentence_or_chooses_a_file(server, launch, tmp_path):
    samples, rate = soundfile.read(KIT)
    soundfile.write(tmp_path / "voice.wav", np.pad(samples, rate // 2), rate)
    browser = launch(
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={tmp_path}/voice.wav%noloop",
    )
    page = browser.new_page(viewport={"width": 390, "height": 800})
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(server.address)
    page.get_by_label("The sentence to read").fill(TEXT)
    page.get_by_role("button", name="Record").click()
    page.get_by_role("button", name="Stop and score").wait_for()
    page.wait_for_timeout(3500)
    page.get_by_role("button", name="Stop and score").click()
    assert "the a sounded like the i in kit" in page.locator(".fixes").inner_text(timeout=60_000)

    page.locator("#file").set_input_files(SAMPLE.with_name("cat.flac"))
    page.get_by_role("heading", name="6 of 6 words correct").wait_for()
    page.locator("#file").set_input_files(SAMPLE)
    page.get_by_text("the file is not audio").wait_for()
    assert all(url.startswith((server.address, "data:")) for url in asked)
