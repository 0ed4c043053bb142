"""The routes. Audio stays in memory, and nothing is fetched from outside."""

import io
import threading
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated

import msgspec
from fastapi import FastAPI, File, Form, HTTPException, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.formparsers import MultiPartParser

from datamodules.decoding import declared_seconds
from datamodules.records import InputError
from lsf.core.method import Method
from lsf.report.recording_page import recording_page
from lsf.report.views import render
from lsf.scoring.assessment import Assessment, AssessmentRecord
from lsf.scoring.assessor import Assessor
from lsf.serving.guards import Guards

AT_ONCE = 2  # recordings being scored, so that a long one does not hold up all others
LONGEST_UPLOAD = 15 * 60  # seconds
PAGE_METHOD = Method(steps=8)
AudioField = Annotated[UploadFile, File(description="WAV, FLAC, MP3, M4A, Ogg, WebM and others")]
TextField = Annotated[str, Form(description="What the speaker was meant to say")]
PhonesField = Annotated[str, Form(description='The expected phones, as in "DH AH | K AE T"')]
REFUSALS = {
    403: "The request came from another site",
    413: "The upload is too large, or the audio too long",
    422: "The audio or the text cannot be scored",
}
WITH_CAUSE = {"type": "object", "properties": {"detail": {"type": "string"}}}


def create_app(assessor: Assessor, most_bytes: int, names: frozenset[str]) -> FastAPI:
    # The usual documentation pages load their scripts from other hosts.
    app = FastAPI(title="lsf", version=version("lsf"), docs_url=None, redoc_url=None)
    app.add_middleware(Guards, most_bytes=most_bytes, names=names)
    app.add_exception_handler(InputError, _bad_input)
    app.add_exception_handler(RequestValidationError, _bad_input)
    MultiPartParser.spool_max_size = most_bytes  # or an upload would pass through the disk
    turns = threading.Semaphore(AT_ONCE)
    for_pages = assessor.using(PAGE_METHOD)
    (record,), schemas = msgspec.json.schema_components(
        [AssessmentRecord], ref_template="#/components/schemas/{name}"
    )
    answers = {200: _answer("The assessment", record)}
    answers |= {status: _answer(cause, WITH_CAUSE) for status, cause in REFUSALS.items()}

    def graded(grader: Assessor, audio: UploadFile, text: str, phones: str) -> Assessment:
        content = audio.file.read()
        if content and declared_seconds(io.BytesIO(content)) > LONGEST_UPLOAD:
            raise HTTPException(413, f"the audio is longer than {LONGEST_UPLOAD // 60} minutes")
        with turns:
            return grader(content, text, phones)

    @app.post("/assess", responses=answers)  # type: ignore[arg-type]
    def assess(audio: AudioField, text: TextField, phones: PhonesField = "") -> JSONResponse:
        """Grade every phone of the text, as `lsf score --json` does."""
        return JSONResponse(graded(assessor, audio, text, phones).to_dict())

    @app.post("/report", response_class=HTMLResponse)
    def report(audio: AudioField, text: TextField, phones: PhonesField = "") -> str:
        """The same as a page, as `lsf score --report` writes it."""
        assessment = graded(for_pages, audio, text, phones)
        named = replace(assessment.recording, id=audio.filename or "recording")
        return recording_page(replace(assessment, recording=named), PAGE_METHOD)

    @app.get("/", response_class=HTMLResponse, include_in_schema=False)
    def index() -> str:
        return render("serve.html", title="read aloud")

    app.openapi()["components"]["schemas"] |= schemas
    return app


def _answer(description: str, schema: object) -> dict[str, object]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _bad_input(_: Request, error: Exception) -> JSONResponse:
    cause = str(error)
    if isinstance(error, RequestValidationError):
        names = " and ".join(str(fault["loc"][-1]) for fault in error.errors())
        cause = f"{names}: missing or of the wrong kind; send a form with a file `audio` and `text`"
    return JSONResponse({"detail": cause}, 422)
