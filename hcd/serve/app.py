"""The HTTP application: probes, metrics, and the API behind its guard."""

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hcd.daemon.metrics import readings, registry
from hcd.daemon.vitals import Vitals
from hcd.daemon.watch import StoreWatch
from hcd.serve.answering import Workers, explain_errors, respond
from hcd.serve.api import Api, documented
from hcd.serve.guard import API, Access, Guard
from hcd.serve.live import Live, live
from hcd.serve.shelf import Shelf
from hcd.serve.transit import Transit
from hcd.serve.viewer.routes import add_viewer

_ABOUT = (
    "Read-only answers from the trees of a store. Vertex ids are always strings. A community's id lasts across "
    "versions, but a node's number holds only in its own. A server that has a token wants it as a bearer token."
)


def create_app(vitals: Vitals, watch: StoreWatch, shelf: Shelf | None, access: Access) -> FastAPI:
    app = FastAPI(
        title="hcd",
        version="1",
        description=_ABOUT,
        docs_url=None,  # these two pages load scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,  # behind a TLS proxy it would send clients, and their ids, to http://
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},  # URLs hold ids
    )
    app.add_middleware(Transit, prefix=API)
    app.add_middleware(Guard, access=access)
    explain_errors(app)
    metrics = registry(vitals, watch)

    @app.get("/healthz")
    async def healthz() -> Response:
        return JSONResponse({"healthy": not vitals.stuck()}, 503 if vitals.stuck() else 200)

    @app.get("/readyz")
    async def readyz() -> Response:
        # Only the parts are named: their reasons, which are logged, can quote a message and so an id.
        unready = sorted(vitals.unready())
        return JSONResponse({"ready": not unready, "waiting_for": unready}, 503 if unready else 200)

    @app.get("/metrics")
    async def prometheus() -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    if shelf:
        Api(shelf, Workers()).add_to(app)

        @app.get(f"{API}/live", **documented("live", Live))
        async def live_figures() -> Response:
            """Edges, lag, and the sketch and memory against their budgets."""
            return respond(live(readings(vitals, watch)))

        add_viewer(app)

    return app
