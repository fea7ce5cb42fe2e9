"""Routes for jobs."""

from fastapi import FastAPI, Response

from mtbayes import limits
from mtbayes.api.call import Call
from mtbayes.api.routing import CurrentCall, add_json_route, json_response
from mtbayes.jobs import service
from mtbayes.jobs.schemas import JobReply, JobRequest
from mtbayes.operations.operation import lane_for_size, off_the_loop


def add_job_routes(app: FastAPI, queue: service.Queue) -> None:
    async def submit_job(call: Call) -> Response:
        body = await call.body(limits.JSON_BYTES)
        lane = off_the_loop(lane_for_size(len(body)))
        reply = await call.run(lambda workspace: service.submit_job(body, queue, workspace), lane)
        response = json_response(reply, 202)
        response.headers["Location"] = f"/jobs/{reply.job_id}"
        return response

    add_json_route(
        app,
        "/jobs",
        JobRequest,
        submit_job,
        name="submit_job",
        description="Run an operation in the background. Once accepted, it outlives a crash of the server.",
        tags=["Jobs"],
        response_model=JobReply,
        status_code=202,
    )

    @app.get("/jobs/{job_id}", tags=["Jobs"], response_model=JobReply)
    async def get_job(call: CurrentCall, job_id: str) -> Response:
        """A job's status and progress, and its result once done."""
        return json_response(await call.run(lambda workspace: service.show_job(job_id, workspace)))

    @app.delete("/jobs/{job_id}", tags=["Jobs"], response_model=JobReply)
    async def cancel_job(call: CurrentCall, job_id: str) -> Response:
        """Cancel a job. One that is already done or failed is shown one last time, and removed."""
        return json_response(await call.run(lambda workspace: service.cancel_job(job_id, workspace)))
