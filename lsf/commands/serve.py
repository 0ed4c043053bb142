"""`lsf serve`: keep a model warm for programs and browsers."""

import socket
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

from datamodules.records import InputError
from lsf.commands.score import add_assessor_options, load_assessor


def main(arguments: Sequence[str]) -> None:
    options = parse(arguments)
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise InputError("this needs the serve extra: pip install '.[serve]' in lsf's folder")
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    listener = socket.create_server((options.host, options.port), family=family)

    import uvicorn

    from datamodules.corpora import SAMPLE
    from lsf.serving.app import create_app

    assessor = load_assessor(options)
    with suppress(InputError):  # this only loads the dictionaries and the compiled search
        assessor(SAMPLE.with_name("cat.flac"), "The cat sat close to a zorbleton.")
    names = {options.host, socket.gethostname(), *options.name}
    app = create_app(assessor, round(options.max_upload * 1e6), frozenset(map(str.lower, names)))
    config = uvicorn.Config(
        app, log_level="warning", ssl_certfile=options.certificate, ssl_keyfile=options.key
    )
    host = f"[{options.host}]" if family == socket.AF_INET6 else options.host
    scheme = "https" if options.certificate else "http"
    print(f"Serving on {scheme}://{host}:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(config).run([listener])


def parse(arguments: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        "lsf serve", description="Score recordings over HTTP, with a page at /."
    )
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in, with no password")
    add("--port", type=int, default=8000, help="0 takes any free one (%(default)s)")
    add("--name", action="append", default=[], help="a host name that browsers use for this server")
    add("--max-upload", type=float, default=50, metavar="MB", help="(%(default)s)")
    add("--certificate", metavar="FILE", help="for https, which other machines need to record")
    add("--key", metavar="FILE", help="the certificate's private key")
    add_assessor_options(parser)
    options = parser.parse_args(arguments)
    if not 0 <= options.port < 2**16 or not options.max_upload > 0:
        parser.error("--port must be from 0 to 65535, and --max-upload above 0")
    return options
