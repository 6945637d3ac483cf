"""The HTTP routes."""

import msgspec
from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hcd.daemon.metrics import registry
from hcd.daemon.vitals import Vitals
from hcd.daemon.watch import StoreWatch
from hcd.serve.shelf import Shelf


def create_app(vitals: Vitals, watch: StoreWatch, shelf: Shelf | None) -> FastAPI:
    app = FastAPI(title="hcd", docs_url=None, redoc_url=None)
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

        @app.get("/v1/dendrogram")
        def dendrogram() -> Response:
            """The latest tree: SciPy's linkage, and the id and community of each of its leaves."""
            if (tree := shelf.latest) is None:
                raise HTTPException(503, "no tree has been published yet")
            body = {
                "version": tree.version,
                "created": tree.manifest.created,
                "ids": tree.ids.tolist(),
                "communities": tree.communities().tolist(),
                "linkage": tree.linkage.tolist(),
            }
            return Response(msgspec.json.encode(body), media_type="application/json")

    return app
